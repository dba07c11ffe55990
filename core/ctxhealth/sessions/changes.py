"""Comparing a request with the step before it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ctxhealth.model.detector import Change, Placed
from ctxhealth.model.history import History
from ctxhealth.model.message import Message
from ctxhealth.model.step import Step


def compare(previous: Step | None, step: Step) -> Change:
    """What `step`'s request keeps, drops and adds. Plain growth costs only as much as the new messages."""
    request = History.of(step.request)
    if previous is None:
        return Change(step=replace(step, request=request), previous=None, kept=0, appended=placed(request, 0))
    before = History.of(previous.request)
    identical = before.shared_with(request)
    step = replace(step, request=before.head(identical).plus(request[identical:]))

    old, new = context_from(previous, identical), placed(request, identical)
    same = 0
    while same < min(len(old), len(new)) and old[same].message.key == new[same].message.key:
        same += 1
    old, new, kept = old[same:], new[same:], identical + same
    if not old:
        return Change(step=step, previous=previous, kept=kept, appended=new)

    removed, added = _missing_from(new, old), _missing_from(old, new)
    boundary = _end_of_old(new, added, previous.reply)
    return Change(
        step=step,
        previous=previous,
        kept=kept,
        removed=removed,
        inserted=[each for each in added if each.at < boundary],
        appended=[each for each in new if each.at >= boundary],
        rewritten=True,
    )


def placed(messages: Sequence[Message], start: int) -> list[Placed]:
    return [Placed(at, message) for at, message in enumerate(messages[start:], start)]


def context_from(step: Step, start: int) -> list[Placed]:
    """A step's request and reply, from an index on."""
    return placed(step.request, start) + ([Placed(len(step.request), step.reply)] if step.reply else [])


def stands_for(message: Message, reply: Message | None) -> bool:
    """Whether a message is this reply, perhaps shortened."""
    if reply is None or message.role != "assistant":
        return False
    calls = {(call.id, call.name) for call in reply.tool_calls if call.id}
    return message.key == reply.key or any((call.id, call.name) in calls for call in message.tool_calls)


def _missing_from(others: Iterable[Placed], messages: Iterable[Placed]) -> list[Placed]:
    available = Counter(each.message.key for each in others)
    missing = []
    for each in messages:
        available[each.message.key] -= 1
        if available[each.message.key] < 0:
            missing.append(each)
    return missing


def _end_of_old(new: list[Placed], added: list[Placed], reply: Message | None) -> int:
    """The index from which a rewritten request holds only what happened since the previous step."""
    for at, message in reversed(new):
        if stands_for(message, reply):
            return at + 1
    fresh = {each.at for each in added}
    last_old = max((at for at, message in new if at not in fresh or message.role == "system"), default=-1)
    for at, message in new:
        if at > last_old:
            # With the reply gone, the first new message may be its stand-in. A tool result never is.
            return at if message.tool_results or reply is None else at + 1
    return last_old + 1
