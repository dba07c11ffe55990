"""Choosing where in a recorded session to go on from, and what the history is there."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ctxhealth.model.errors import ContextHealthError, InputError
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.model.step import Step
from ctxhealth.sessions.loading import Rows

LAST_HEALTHY = "last_healthy"
# It costs money, but leaves the history as good as it was.
_HARMLESS_KINDS = frozenset({"cache_break"})


class Point(NamedTuple):
    """A step, with its reply and results or only as far as its request."""

    step: Step
    with_reply: bool = True


def choose(at: int | str | None, steps: Sequence[Step], findings: Sequence[Finding], labels: dict[str, int]) -> Point:
    # A sub-agent's or a summariser's call is not the conversation, even if the run died in it.
    own = [step for step in steps if not step.delegated] or list(steps)
    if at is None:
        return Point(own[-1])
    if at == LAST_HEALTHY:
        return _before_trouble(own, findings)
    if isinstance(at, str):
        if at not in labels:
            known = ", ".join(map(repr, [LAST_HEALTHY, *labels]))
            raise InputError(f"the session has no checkpoint {at!r}; use a step's number or one of: {known}", "at")
        return Point(next((step for step in reversed(own) if step.number <= labels[at]), own[0]))
    if step := next((step for step in steps if type(at) is int and step.number == at), None):
        return Point(step)
    raise InputError(f"the session has no step {at!r}; its last is {steps[-1].number}", "at")


def _before_trouble(steps: list[Step], findings: Sequence[Finding]) -> Point:
    order = {step.number: at for at, step in enumerate(steps)}
    # For each fault, the place of the step where it began, and whether that step's request was still sound.
    onsets = []
    for each in findings:
        is_trouble = each.severity > Severity.INFO and each.cleared_at_step is None and each.kind not in _HARMLESS_KINDS
        began = each.step if each.since_step is None else each.since_step
        if is_trouble and began in order:
            is_in_reply = (each.message_index or 0) >= len(steps[order[began]].request)
            onsets.append((order[began], began < each.step or is_in_reply))
    if not onsets:
        return Point(steps[-1])
    at, is_request_sound = min(onsets)
    if is_request_sound:
        return Point(steps[at], with_reply=False)
    if at == 0:
        raise ContextHealthError("no step was healthy: the first request has a fault already")
    return Point(steps[at - 1])


def whole_request(step: Step, steps: Sequence[Step]) -> list[Message]:
    """The step's request, with what the server held put back from the steps before it."""
    earlier = [each for each in steps if each.number < step.number and each.reply and each.delegated == step.delegated]
    chain = [step]
    while chain[-1].partial:
        if not chain[-1].request:
            raise ContextHealthError(
                f"step {chain[-1].number} was recorded without its content, which was hidden from us"
            )
        if not earlier:
            raise ContextHealthError("the provider holds the start of this conversation, and it was never recorded")
        chain.append(earlier.pop())
    if len(chain) == 1:
        return list(step.request)
    prompts = (found for each in chain if (found := [m for m in each.request if m.role == "system"]))
    messages = next(prompts, [])
    for each in reversed(chain):
        messages += [message for message in each.request if message.role != "system"]
        messages += [each.reply] if each.reply and each is not step else []
    return messages


def finished_results(step: Step, rows: Rows) -> list[Message]:
    """The results of a step's calls: as the model was sent them, or else as the tools returned them."""
    bodies = {row["id"]: row["body"] for row in rows["contents"]}
    asked = sorted(
        (row for row in rows["calls"] if row["step"] == step.number and row["position"] is not None),
        key=lambda row: row["position"],
    )
    # A tool that ran in a later process has a row of its own.
    elsewhere = [row for row in rows["calls"] if row["step"] == step.number and row["position"] is None]
    messages = []
    for call in asked:
        ids = {call["id"], *(row["id"] for row in elsewhere if row["call_id"] and row["call_id"] == call["call_id"])}
        results = [row for row in rows["results"] if row["call"] in ids]
        if not results:
            continue
        row = max(results, key=lambda row: (row["sent"], str(row["started_at"])))
        if row["content_id"] is None:
            messages.append(Message("tool", (ToolResult(call["call_id"] or "", (Text(row["error"] or ""),), True),)))
        else:
            holder = Message.from_dict(json.loads(bodies[row["content_id"]]))
            part = holder.parts[row["part"]]
            if holder.role != "tool":
                messages.append(replace(holder, role="tool", parts=(part,)))
            elif len(holder.parts) == 1 or holder not in messages:
                messages.append(holder)
    return messages
