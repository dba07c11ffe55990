"""Tokens that a session paid for and had little from, summed over its steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ctxhealth.formats.tools import is_function
from ctxhealth.model.finding import worst_per_episode
from ctxhealth.sessions.session import Session
from ctxhealth.text.quoting import counted
from ctxhealth.text.tokens import estimated
from ctxhealth_report.pages.filling import Filling, ToolSizes

_NAMED = 4


class Waste(NamedTuple):
    name: str
    tokens: int
    note: str


def waste_in(session: Session, filled: Sequence[Filling], large_from: int) -> list[Waste]:
    """Largest first. One token may count under several heads."""
    spans = [
        range(each.since_step + 1, each.step + 1)
        for each in worst_per_episode(session.findings)
        if each.kind in ("loop", "repeated_error") and each.since_step is not None
    ]
    repeats = {number for span in spans for number in span}
    repeated = [each.tokens for step, each in zip(session.steps, filled, strict=True) if step.number in repeats]
    unused = _unused_tools(session)
    names = ", ".join(name for name, _ in unused.most_common(_NAMED))
    names += f" and {len(unused) - _NAMED:,} more" * (len(unused) > _NAMED)
    breaks = [each.paid_again for each in filled if each.paid_again]
    heads = (
        Waste("Going in circles", sum(repeated), f"The input of {counted(len(repeated), 'step')} that repeated a move"),
        Waste("Runaway replies", _runaway(session), "Replies that repeat one sentence, each time sent back"),
        Waste("Large results", sum(each.large for each in filled), f"{large_from:,} tokens or more, each time sent"),
        Waste("Copies", sum(each.copies for each in filled), "Messages whose text the request held already"),
        Waste("Lost cache", sum(breaks), f"Unchanged text behind an edit, in {counted(len(breaks), 'step')}"),
        Waste("Tools never called", unused.total(), names),
    )
    return sorted((each for each in heads if each.tokens > 0), key=lambda each: -each.tokens)


def _runaway(session: Session) -> int:
    """A loop with no first step is inside one reply."""
    numbers = {each.step for each in session.findings if each.kind == "loop" and each.since_step is None}
    keys = {step.reply.key for step in session.steps if step.number in numbers and step.reply}
    if not keys or session.capture == "metadata":
        return 0
    return sum(estimated(message) for step in session.steps for message in step.request if message.key in keys)


def _unused_tools(session: Session) -> Counter[str]:
    unused: Counter[str] = Counter()
    if session.capture == "metadata":
        return unused
    called = {call.name for step in session.steps if step.reply for call in step.reply.tool_calls}
    sizes = ToolSizes()
    for step in session.steps:
        for tool in step.tools or ():
            # A provider runs its built-in tools itself, so their calls may leave no record.
            if tool.name not in called and is_function(tool):
                unused[tool.name] += sizes.one(tool)
    return unused
