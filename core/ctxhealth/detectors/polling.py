"""Telling an agent that waits from one that is stuck."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ctxhealth.detectors.moves import Move
from ctxhealth.model.settings import Settings
from ctxhealth.text.actions import advances

# A round that takes this long is a wait, whatever it returns; a shorter pause will do if the result says "not yet".
WAIT_SECONDS = 30.0
PAUSE_SECONDS = 2.0
# Asking again about unfinished work, or scrolling on, is sensible for this many times longer than any other repeat.
ALLOWANCE = 4
# A status is short; a longer result that has these words is a document.
_STATUS_LENGTH = 400
_NOT_YET = re.compile(
    r"\b(?:(?:still|is|are|currently) \w+ing|not (?:yet|ready|finished|done))\b"
    r"|\b(?:running|pending|queued|in[ _-]progress|processing|waiting|starting|provisioning)\b(?! [a-z])",
    re.IGNORECASE,
)


def rounds_allowed(cycle: Sequence[Move], settings: Settings) -> int | None:
    """How many rounds of these moves make a loop, or None if the agent is waiting for something."""
    if any(tool in settings.polling_tools for move in cycle for tool in move.tools):
        return None
    if any(move.failed for move in cycle):
        return settings.loop_repeats
    results = [result.text for move in cycle for _, result, _ in move.outcomes]
    not_yet = any(len(text) <= _STATUS_LENGTH and _NOT_YET.search(text) for text in results)
    # The time that a person takes to answer is no pause of the agent's.
    if sum(move.exchange.waited or 0 for move in cycle if move.outcomes) >= (
        PAUSE_SECONDS if not_yet else WAIT_SECONDS
    ):
        return None
    moves_on = any(
        advances(call) and len(result.text) <= _STATUS_LENGTH for m in cycle for call, result, _ in m.outcomes
    )
    return settings.loop_repeats * (ALLOWANCE if not_yet or moves_on else 1)
