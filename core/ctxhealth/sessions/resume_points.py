"""Choosing where in a recorded session to go on from, and what the history is there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxhealth.model.errors import ContextHealthError, InputError
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.step import Step
from ctxhealth.sessions.changes import stands_for

LAST_HEALTHY = "last_healthy"
# It costs money, but leaves the history as good as it was.
_HARMLESS_KINDS = frozenset({"cache_break"})


class Point(NamedTuple):
    """A step, with its reply and results or only as far as its request."""

    step: Step
    with_reply: bool = True


def choose(at: int | str | None, steps: Sequence[Step], findings: Sequence[Finding], labels: dict[str, int]) -> Point:
    own = own_steps(steps) or list(steps)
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


def own_steps(steps: Sequence[Step]) -> list[Step]:
    """Without the calls of sub-agents, summarisers and tools, even if the run died in one, nor a failure unseen."""
    own: list[Step] = []
    for step in steps:
        is_waiting = bool(own and own[-1].reply and own[-1].reply.tool_calls)
        # A call that a tool makes by itself is marked as nothing, but has no tools and none of the history.
        is_aside = is_waiting and not (step.partial or step.tools or any(m.role == "assistant" for m in step.request))
        is_aside = is_aside and step.request[-1:] != own[0].request[-1:]
        if not (step.delegated or is_aside or (step.error and not step.request)):
            own.append(step)
    return own


def _before_trouble(steps: list[Step], findings: Sequence[Finding]) -> Point:
    order = {step.number: at for at, step in enumerate(steps)}
    faults = [each for each in findings if each.severity > Severity.INFO and each.kind not in _HARMLESS_KINDS]
    at, with_reply = len(steps) - 1, True
    # Going back from one fault may land in another that has since been cleared.
    while onsets := [found for each in faults if (found := _onset(each, steps, order, at, with_reply))]:
        at, is_request_sound = min(onsets)
        at, with_reply = (at, False) if is_request_sound else (at - 1, True)
        if at < 0:
            raise ContextHealthError("no step was healthy: the first request has a fault already")
    return Point(steps[at], with_reply)


def _onset(
    fault: Finding, steps: list[Step], order: dict[int, int], at: int, with_reply: bool
) -> tuple[int, bool] | None:
    """If a step's history holds the fault: the place of the step where it began, and whether that request was sound."""
    began, step = fault.step if fault.since_step is None else fault.since_step, steps[at]
    if began not in order or began > step.number or (fault.cleared_at_step or step.number + 1) <= step.number:
        return None
    first = steps[order[began]]
    is_in_reply = began < fault.step or (fault.message_index or 0) >= len(first.request)
    if is_in_reply and first is step:
        return (at, True) if with_reply else None
    # A run that went back and took another turn has left that reply behind.
    raised = steps[order.get(fault.step, order[began])]
    if (
        is_in_reply
        and raised.reply
        and raised.number < step.number
        and not step.partial
        and not _holds(step, raised, first)
    ):
        return None
    return order[began], is_in_reply


def _holds(step: Step, *earlier: Step) -> bool:
    return any(stands_for(message, each.reply) for each in earlier for message in step.request)


def whole_request(step: Step, steps: Sequence[Step]) -> list[Message]:
    """The step's request, with what the server held put back from the steps before it."""
    earlier = [
        each
        for each in (steps if step.delegated else own_steps(steps))
        if each.number < step.number and each.reply and each.delegated == step.delegated
    ]
    chain = [step]
    while chain[-1].partial:
        if not chain[-1].request:
            raise ContextHealthError(
                f"step {chain[-1].number} was recorded without its content, which was hidden from us"
            )
        # Steps that follow the same response are alternatives, and this one's parent lies before them all.
        parent = chain[-1].params.get("previous_response_id")
        siblings = (
            at for at, each in enumerate(earlier) if parent and each.params.get("previous_response_id") == parent
        )
        del earlier[next(siblings, len(earlier)) :]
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
