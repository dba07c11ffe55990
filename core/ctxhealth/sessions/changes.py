"""Comparing a request with the step before it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from ctxhealth.model.detector import Change, Placed
from ctxhealth.model.history import History, common_run
from ctxhealth.model.message import Message
from ctxhealth.model.step import Step
from ctxhealth.text.summaries import announces_summary


def compare(previous: Step | None, step: Step) -> Change:
    """What `step`'s request keeps, drops and adds. Plain growth costs only as much as the new messages."""
    request = History.of(step.request)
    if previous is None:
        return Change(step=replace(step, request=request), previous=None, kept=0, appended=placed(request, 0))
    before = History.of(previous.request)
    identical = before.shared_with(request)
    step = replace(step, request=before.head(identical).plus(request[identical:]))

    reply = [Placed(len(before), previous.reply)] if previous.reply else []
    kept = identical
    for was, now in zip(chain(before[kept:], (each.message for each in reply)), request[kept:], strict=False):
        if was.key != now.key:
            break
        kept += 1
    if kept == len(before) + len(reply):
        return Change(step=step, previous=previous, kept=kept, appended=placed(request, kept))

    # An edit near the start leaves a long run of messages as they were, and those need no closer look.
    run = common_run(before[kept:], request[kept:])
    run = range(kept + run.start, kept + run.stop)
    old = placed(before, kept, len(before) - len(run)) + reply
    new = placed(request, kept, run.start) + placed(request, run.stop)
    removed, added = _missing_from(new, old), _missing_from(old, new)
    boundary = _end_of_old(new, added, previous.reply, run.stop if run else 0)
    inserted = [each for each in added if each.at < boundary]
    return Change(
        step=step,
        previous=previous,
        kept=kept,
        removed=removed,
        inserted=inserted,
        appended=[each for each in new if each.at >= boundary],
        rewritten=True,
        in_place=bool(run) and run.stop == len(before) and len(removed) == len(inserted) == run.start - kept,
    )


def placed(messages: Sequence[Message], start: int, stop: int | None = None) -> list[Placed]:
    return [Placed(at, message) for at, message in enumerate(messages[start:stop], start)]


def context_from(step: Step, start: int) -> list[Placed]:
    """A step's request and reply, from an index on."""
    return placed(step.request, start) + ([Placed(len(step.request), step.reply)] if step.reply else [])


def stands_for(message: Message, reply: Message | None) -> bool:
    """Whether a message is this reply, perhaps shortened."""
    if reply is None or message.role != "assistant":
        return False
    calls = {(call.id, call.name) for call in reply.tool_calls if call.id}
    if message.key == reply.key or observation_after(reply, message) is not None:
        return True
    return any((call.id, call.name) in calls for call in message.tool_calls)


def observation_after(reply: Message, message: Message) -> str | None:
    """What follows "Observation:" in a message that is this reply with a result added."""
    said = reply.text.partition("\nObservation:")[0].strip()
    if not said or message.role != "assistant" or message.key == reply.key:
        return None
    before, found, observation = message.text.partition("\nObservation:")
    # Reminders that the framework adds now and then stand well apart, and are no part of the result.
    return observation.strip().partition("\n\n\n\n")[0] if found and before.strip() == said else None


def _missing_from(others: Iterable[Placed], messages: Iterable[Placed]) -> list[Placed]:
    available = Counter(each.message.key for each in others)
    missing = []
    for each in messages:
        available[each.message.key] -= 1
        if available[each.message.key] < 0:
            missing.append(each)
    return missing


def _end_of_old(new: list[Placed], added: list[Placed], reply: Message | None, least: int) -> int:
    """The index from which a rewritten request holds only what happened since the previous step."""
    for at, message in reversed(new):
        if stands_for(message, reply):
            return max(at + 1, least)
    fresh = {each.at for each in added}
    last_old = max([least - 1, *(at for at, message in new if at not in fresh or message.role == "system")])
    for at, message in new:
        if at > last_old:
            # With the reply gone, the first new message may be its stand-in. A tool result never is.
            is_stand_in = announces_summary(message.text) or (reply is not None and not message.tool_results)
            return at + is_stand_in
    return last_old + 1
