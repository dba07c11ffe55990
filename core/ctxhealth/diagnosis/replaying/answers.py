"""Answering the calls of a replay that has left the recording."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ctxhealth.diagnosis.replaying.agreement import as_call, signature
from ctxhealth.diagnosis.replaying.recording import Recording, outcomes_at
from ctxhealth.model.detector import Outcome
from ctxhealth.model.parts import ToolCall
from ctxhealth.sessions.exchanges import exchanges_in
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.failures import failure_of


class Recorded(NamedTuple):
    """`moment` made the call, and is None for one that was in the history before the recording began."""

    outcome: Outcome
    moment: Moment | None


class Answers:
    """Recorded results as they were first given. Those of steps before `since` have been used already."""

    def __init__(self, recording: Recording, since: int) -> None:
        self._waiting: defaultdict[tuple[str, str], list[Recorded]] = defaultdict(list)
        self._latest: dict[tuple[str, str], Recorded] = {}
        # The role in which the results of actions written as text came back, if there were any.
        self.text_role: str | None = None
        asked_in: dict[str, Moment] = {}
        for moment in recording.moments:
            if moment.change.previous is None:
                for exchange in exchanges_in(moment.change, None):
                    for outcome in exchange.outcomes:
                        # After a handoff, only the next agent's request may show the result.
                        asker = asked_in.get(exchange.reply.message.key)
                        self._latest.setdefault(signature(outcome.call), Recorded(outcome, asker))
            if moment.step.reply:
                asked_in[moment.step.reply.key] = moment
            for outcome in outcomes_at(moment):
                call = outcome.call
                if moment.step.reply and not moment.step.reply.tool_calls:
                    call, self.text_role = as_call(call), outcome.holder.message.role
                if moment.step.number < since:
                    self._latest[signature(call)] = Recorded(outcome, moment)
                else:
                    self._waiting[signature(call)].append(Recorded(outcome, moment))

    def has(self, call: ToolCall) -> bool:
        return signature(call) in self._latest or bool(self._waiting.get(signature(call)))

    def rejects(self, call: ToolCall) -> bool:
        """Whether the result that it would get is a failure."""
        waiting = self._waiting.get(signature(call))
        recorded = waiting[0] if waiting else self._latest.get(signature(call))
        return recorded is not None and bool(failure_of(recorded.outcome.result))

    def take(self, call: ToolCall) -> Recorded | None:
        """A call that was made several times gets its results in order, and then the last one again."""
        key = signature(call)
        if waiting := self._waiting.get(key):
            self._latest[key] = waiting.pop(0)
        return self._latest.get(key)
