"""Cutting a conversation into exchanges: each reply with what came back."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace

from ctxhealth.model.detector import Change, Exchange, Outcome, Placed
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.model.step import Step
from ctxhealth.sessions.changes import observation_after
from ctxhealth.text.actions import written_action


def exchanges_in(change: Change, unanswered: Step | None) -> list[Exchange]:
    """The exchanges that a request completes. `unanswered` is the step whose reply is still waiting for answers."""
    groups: list[list[Placed]] = [[]]
    for each in change.appended:
        if each.message.role == "assistant":
            groups.append([])
        groups[-1].append(each)

    step = change.step
    exchanges = []
    if unanswered and (observed := _observed_in_place(unanswered, change)):
        exchanges.append(observed)
    elif unanswered and not change.rewound and (groups[0] or change.sent):
        exchanges.append(answer(unanswered, [message for _, message in groups[0]], _pause(unanswered, step)))
    for reply, *responses in groups[1:]:
        outcomes = _outcomes(reply.message, responses)
        exchanges.append(
            Exchange(
                step=step.number,
                reply=reply,
                responses=tuple(responses),
                outcomes=outcomes,
                agent=reply.message.name or step.agent,
                inherited=True,
            )
        )
    return exchanges


def answer(step: Step, messages: Sequence[Message], waited: float | None = None) -> Exchange:
    """The exchange that these messages complete for a step's reply."""
    assert step.reply is not None
    reply = Placed(len(step.request), step.reply)
    responses = tuple(Placed(at, message) for at, message in enumerate(messages, reply.at + 1))
    outcomes = _outcomes(step.reply, responses)
    return Exchange(
        step=step.number, reply=reply, responses=responses, outcomes=outcomes, agent=step.agent, waited=waited
    )


def _observed_in_place(step: Step, change: Change) -> Exchange | None:
    """Some frameworks add an action's result to the very message in which the model wrote that action."""
    if step.reply is None or step.reply.tool_calls or not change.rewritten:
        return None
    for holder in change.added:
        if (observation := observation_after(step.reply, holder.message)) is not None and (
            call := written_action(step.reply.text)
        ):
            outcome = Outcome(call, ToolResult("", (Text(observation),)), holder)
            return replace(answer(step, (), _pause(step, change.step)), outcomes=(outcome,))
    return None


def _outcomes(reply: Message, responses: Sequence[Placed]) -> tuple[Outcome, ...]:
    # Queues, because some providers give every call the same id or none; those are answered in order.
    answers: dict[str, deque[tuple[ToolResult, Placed]]] = defaultdict(deque)
    for holder in responses:
        for result in holder.message.tool_results:
            answers[result.call_id].append((result, holder))
    return tuple(Outcome(call, *answers[call.id].popleft()) for call in reply.tool_calls if answers[call.id])


def _pause(earlier: Step, later: Step) -> float | None:
    if earlier.started_at is None or earlier.duration_ms is None or later.started_at is None:
        return None
    return (later.started_at - earlier.started_at).total_seconds() - earlier.duration_ms / 1000
