"""Which step most likely made the decisive mistake, when no chain of facts leads to one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxhealth.sessions.timeline import Moment


class Guess(NamedTuple):
    moment: Moment
    score: float
    reasons: tuple[str, ...]
    probability: float


def guesses(moments: Sequence[Moment], task: str | None) -> list[Guess]:
    """Every step that has a reply, likeliest first. An early mistake has more of the run to spoil."""
    replied = [moment for moment in moments if moment.step.reply]
    total = sum(1 / rank for rank in range(1, len(replied) + 1))
    return [
        Guess(moment, -rank, (f"it is reply {rank} of {len(replied)}",), 1 / rank / total)
        for rank, moment in enumerate(replied, 1)
    ]
