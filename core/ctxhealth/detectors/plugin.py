"""Registers the built-in detectors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctxhealth.plugins.hooks import hookimpl

if TYPE_CHECKING:
    from ctxhealth.model.detector import Detector


@hookimpl
def ctxhealth_detectors() -> list[type[Detector]]:
    # Imported here, as plugins are discovered on the agent's thread and detectors run on ours.
    from ctxhealth.detectors.errors import RepeatedErrorDetector
    from ctxhealth.detectors.injections import InjectionDetector
    from ctxhealth.detectors.instructions import LostInstructionDetector
    from ctxhealth.detectors.loops import LoopDetector
    from ctxhealth.detectors.secrets import SecretDetector
    from ctxhealth.detectors.tool_pairs import ToolPairDetector

    return [
        LoopDetector,
        RepeatedErrorDetector,
        ToolPairDetector,
        LostInstructionDetector,
        InjectionDetector,
        SecretDetector,
    ]
