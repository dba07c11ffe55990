"""A finished session, step by step: what each request changed, and what came back."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from ctxhealth.model.detector import Change, Exchange
from ctxhealth.model.step import Step
from ctxhealth.sessions.analyzer import MAX_CONVERSATIONS
from ctxhealth.sessions.changes import compare
from ctxhealth.sessions.continuity import closest
from ctxhealth.sessions.exchanges import answer, exchanges_in
from ctxhealth.sessions.session import Session


@dataclass(slots=True, eq=False)
class Moment:
    """`change` is against the step before it in its `conversation`. `exchange` is None if it has no reply."""

    step: Step
    change: Change = field(repr=False)
    conversation: int
    exchange: Exchange | None = field(default=None, repr=False)


@dataclass(slots=True)
class _Conversation:
    moment: Moment
    last: Step | None
    branch: Hashable = None
    in_flight: bool = False


def timeline(session: Session) -> list[Moment]:
    moments: list[Moment] = []
    recent: list[_Conversation] = []
    for step in session.steps:
        same = (each for each in recent if session._is_transcript or each.moment.step.agent == step.agent)
        conversation, change = closest(same, step, None) or (None, compare(None, step))
        before = conversation.moment if conversation else None
        if before and before.step.reply:
            found = exchanges_in(change, before.step)
            before.exchange = next((each for each in found if not each.inherited), None)
        moments.append(Moment(step, change, before.conversation if before else len(moments)))
        others = [each for each in recent if each is not conversation]
        recent = [_Conversation(moments[-1], step), *others[: MAX_CONVERSATIONS - 1]]
    for moment in moments:
        step, known = moment.step, moment.exchange
        # A result may never have been sent: the run ended, another agent took over, or a rewrite dropped it.
        if step.reply and (known is None or len(known.outcomes) < len(step.reply.tool_calls)):
            ran = answer(step, session._returned.get(step.number, ()))
            moment.exchange = ran if known is None or len(ran.outcomes) > len(known.outcomes) else known
    return moments
