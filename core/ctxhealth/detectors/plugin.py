"""Registers the built-in detectors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctxhealth.plugins.hooks import hookimpl

if TYPE_CHECKING:
    from ctxhealth.model.detector import Detector


@hookimpl
def ctxhealth_detectors() -> list[type[Detector]]:
    # Imported here, as plugins are discovered on the agent's thread and detectors run on ours.
    from ctxhealth.detectors.caching import CacheBreakDetector
    from ctxhealth.detectors.contradictions import ContradictionDetector
    from ctxhealth.detectors.errors import RepeatedErrorDetector
    from ctxhealth.detectors.facts import LostFactDetector
    from ctxhealth.detectors.injections import InjectionDetector
    from ctxhealth.detectors.instructions import LostInstructionDetector
    from ctxhealth.detectors.loops import LoopDetector
    from ctxhealth.detectors.overflow import OverflowDetector
    from ctxhealth.detectors.secrets import SecretDetector
    from ctxhealth.detectors.summaries import BadSummaryDetector
    from ctxhealth.detectors.tool_pairs import ToolPairDetector
    from ctxhealth.detectors.ungrounded import UngroundedValueDetector
    from ctxhealth.detectors.unknown_tools import UnknownToolDetector
    from ctxhealth.detectors.waste import DuplicateContentDetector, OversizedResultDetector

    return [
        SecretDetector,  # First, so that the others know what to mask in their quotations.
        LoopDetector,
        RepeatedErrorDetector,
        ToolPairDetector,
        LostInstructionDetector,
        ContradictionDetector,
        UnknownToolDetector,
        UngroundedValueDetector,
        LostFactDetector,
        BadSummaryDetector,
        CacheBreakDetector,
        OverflowDetector,
        OversizedResultDetector,
        DuplicateContentDetector,
        InjectionDetector,
    ]
