"""Whether a request continues a conversation, or begins another.

One agent may hold several in a session: parallel branches, a sub-agent called twice, a run of unrelated questions.
Taking one of those for a rewrite would report losses that never happened.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from enum import IntEnum
from typing import Protocol, TypeVar

from ctxhealth.model.detector import Change
from ctxhealth.model.message import Message
from ctxhealth.model.step import Step
from ctxhealth.sessions.changes import compare, stands_for
from ctxhealth.text.summaries import announces_summary


class Tie(IntEnum):
    """How strongly a request is tied to a conversation."""

    NONE = 0
    REWOUND = 1
    REPLACED = 2
    OVERLAPS = 3
    ANSWERS = 4
    EXTENDS = 5


class Followed(Protocol):
    """A conversation, as far as it has come."""

    last: Step | None
    branch: Hashable
    in_flight: bool


F = TypeVar("F", bound=Followed)


def closest(conversations: Iterable[F], step: Step, branch: Hashable) -> tuple[F, Change] | None:
    """The conversation that a request continues, if any, and what it changes there. Earlier candidates win ties."""
    best, strongest = None, Tie.NONE
    for candidate in conversations:
        change = compare(candidate.last, step)
        strength = tie(change, same_branch=candidate.branch == branch, in_flight=candidate.in_flight)
        if strength > strongest:
            best, strongest = (candidate, replace(change, rewound=strength is Tie.REWOUND)), strength
        if strength is Tie.EXTENDS:
            break
    return best


def tie(change: Change, *, same_branch: bool, in_flight: bool) -> Tie:
    previous, request = change.previous, change.step.request
    if previous is None:
        return Tie.NONE
    if in_flight:
        # Only a request that holds an answer can follow a call whose end we missed; any other runs beside it.
        answered = not change.rewritten and change.appended and change.appended[0].message.role == "assistant"
        return Tie.EXTENDS if answered else Tie.NONE
    if not change.rewritten:
        return Tie.EXTENDS

    rest = request[change.kept :]
    asked = {call.id for call in previous.reply.tool_calls} if previous.reply else set()
    if any(stands_for(m, previous.reply) or any(r.call_id in asked for r in m.tool_results) for m in reversed(rest)):
        return Tie.ANSWERS
    new = {each.at for each in change.added}
    if any(at not in new and message.role != "system" for at, message in enumerate(rest, change.kept)):
        return Tie.OVERLAPS
    if change.step.own_rewrite and any(message.role != "system" for message in request[: change.kept]):
        return Tie.OVERLAPS
    if change.added and _opening(previous.request) in (None, _opening(request)):
        interrupted = same_branch and asked and any(message.tool_results for _, message in change.removed)
        if interrupted or any(announces_summary(message.text) for _, message in change.added):
            return Tie.REPLACED
    if same_branch and any(message.role != "system" for message in request[: change.kept]):
        return Tie.REWOUND
    return Tie.NONE


def _opening(request: Iterable[Message]) -> str | None:
    """The system prompt's first line, which outlasts what templates add below it."""
    first = next(iter(request), None)
    return first.text.lstrip().partition("\n")[0] if first and first.role == "system" else None
