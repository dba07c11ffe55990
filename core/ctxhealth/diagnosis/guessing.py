"""Which step most likely made the decisive mistake, when no chain of facts leads to one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctxhealth.diagnosis.signals import Kind, signals
from ctxhealth.sessions.timeline import Moment

# Log odds. benchmarks/guess_validation.py fits them on the Who&When logs, all but the last.
WEIGHTS: Mapping[Kind, float] = {
    "late": -0.4,  # An early mistake spoils what follows, and the later steps only inherit it.
    "opens": -1.3,  # The first words mostly restate the task or lay out a plan.
    "executes": -1.7,  # What only runs the code of others decides nothing.
    "coordinates": -0.6,  # What hands out the work takes many turns and does little of it.
    "leads": 0.4,  # Whoever did most of the work had most chances to get it wrong.
    "slight": -1.2,  # A few words, or a mere look, leave little room for a mistake.
    "acts": 0.3,  # The rest of the run builds on what an action returns.
    "fails": 0.6,  # Agents tend to work round a failure with something worse.
    "originates": 0.8,  # A wrong answer is as old as the values that it rests on.
    "assumes": 0.6,  # What was assumed or simulated was not found out.
    # A change outlasts the run. Those logs have no tool calls, so this is a judgement: as telling as any fitted signal.
    "changes": 1.0,
}


class Guess(NamedTuple):
    """`probability` is that of being the very step, given that one of them is; a run's add up to 1.

    It was checked on multi-agent chats only, where it ran high above 45%. `reasons` are facts about the step, the most
    telling first.
    """

    moment: Moment
    score: float
    reasons: tuple[str, ...]
    probability: float


def guesses(moments: Sequence[Moment], task: str | None) -> list[Guess]:
    """Every step that has a reply, likeliest first. `task` is needed only if the messages do not hold it."""
    scored = []
    for moment, found in signals(moments, task):
        found.sort(key=lambda signal: -WEIGHTS[signal.kind] * signal.strength)
        score = sum(WEIGHTS[signal.kind] * signal.strength for signal in found)
        scored.append((moment, score, tuple(signal.reason for signal in found if signal.reason)))
    total = sum(math.exp(score) for _, score, _ in scored)
    ranked = [Guess(moment, score, reasons, math.exp(score) / total) for moment, score, reasons in scored]
    return sorted(ranked, key=lambda guess: -guess.score)
