"""A recorded session, as a replay needs it: whole requests, and which step carries on from which."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ctxhealth.detectors.moves import outcomes_of
from ctxhealth.diagnosis.discretion import secrets_of
from ctxhealth.diagnosis.replaying.results import outcome_of
from ctxhealth.model.detector import Outcome
from ctxhealth.model.errors import ContextHealthError, InputError
from ctxhealth.model.history import History
from ctxhealth.model.message import Message
from ctxhealth.model.step import Step
from ctxhealth.sessions.changes import stands_for
from ctxhealth.sessions.resume_points import choose, own_steps, whole_request
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.timeline import Moment, timeline


class Recording:
    """`start` is the step to ask first. `asked` are the steps to ask for as long as the replay agrees with them."""

    def __init__(self, session: Session, from_step: int | str) -> None:
        if session.capture == "metadata":
            raise ContextHealthError(f'session {session.id!r} cannot be replayed: capture="metadata" keeps no content')
        if not session.steps:
            raise InputError("it has no steps to replay", "session")
        steps = [_whole(step, session.steps) for step in session.steps]
        own = {step.number for step in own_steps(steps)}
        # A call that a tool made by itself is as much an aside as a sub-agent's, though nothing marks it so.
        steps = [replace(step, delegated=True) if step.reply and step.number not in own else step for step in steps]
        self.session = replace(session, steps=steps)
        self.moments = timeline(self.session)
        self.secrets = secrets_of(self.moments)
        self.outcome = outcome_of(self.session, self.moments, self.secrets)
        self._next = _successors(self.moments)
        self.start = self._find(from_step)
        self.own_conversations = {each.conversation for each in self.thread(self.start)}
        later = self.moments[self.moments.index(self.start) :]
        # What a summariser or a sub-agent said is in the recorded requests already.
        wanted = [each for each in later if not each.step.delegated or each.conversation in self.own_conversations]
        self.asked = [each for each in wanted if not self._was_retried(each)]
        for each in self.asked:
            if each.step.partial:
                whole_request(each.step, session.steps)  # Raises, and says what is missing.

    def successor(self, moment: Moment) -> Moment | None:
        """The step that carries this one's history on: its agent's next, or the next agent's after a handoff."""
        return self._next.get(moment)

    def thread(self, moment: Moment) -> list[Moment]:
        chain = [moment]
        while following := self.successor(chain[-1]):
            chain.append(following)
        return chain

    def _was_retried(self, moment: Moment) -> bool:
        """A failure that the same request then got past says nothing about the context."""
        again = self.successor(moment)
        if not again or moment.step.reply:
            return False
        return keys(again.step.request) == keys(moment.step.request)

    def _find(self, at: int | str) -> Moment:
        session = self.session
        if type(at) is not int and not isinstance(at, str):
            raise InputError(f"expected a step's number or a checkpoint's label, got {at!r}", "from_step")
        try:
            step, with_reply = choose(at, session.steps, session.findings, dict(session.checkpoints))
        except InputError as error:
            raise InputError(error.cause, "from_step") from None
        moment = next(each for each in self.moments if each.step is step)
        if isinstance(at, int) or not with_reply:
            return moment
        # A checkpoint comes after its step's reply, so the call to make again is the next one.
        later = (each for each in self.moments if each.step.number > step.number and not each.step.delegated)
        return self.successor(moment) or next(later, moment)


def outcomes_at(moment: Moment) -> Sequence[Outcome]:
    return outcomes_of(moment.exchange) if moment.exchange else ()


def responses_at(moment: Moment) -> list[Message]:
    return [message for _, message in moment.exchange.responses] if moment.exchange else []


def keys(messages: Sequence[Message]) -> list[str]:
    return [message.key for message in messages]


def differs(request: Sequence[Message], recorded: Sequence[Message]) -> bool:
    if len(request) != len(recorded):
        return True
    same = History.of(request).shared_with(History.of(recorded))
    return any(new.key != old.key for new, old in zip(request[same:], recorded[same:], strict=True))


def _whole(step: Step, steps: Sequence[Step]) -> Step:
    if step.partial:
        with suppress(ContextHealthError):
            return replace(step, request=whole_request(step, steps), partial=False)
    return step


def _successors(moments: Sequence[Moment]) -> dict[Moment, Moment]:
    found: dict[Moment, Moment] = {}
    next_in: dict[int, Moment] = {}
    next_own: Moment | None = None
    for moment in reversed(moments):
        step, following = moment.step, next_in.get(moment.conversation)
        is_other = next_own and next_own is not following and not step.delegated
        if next_own and is_other and any(stands_for(each, step.reply) for each in reversed(next_own.step.request)):
            following = next_own
        if following:
            found[moment] = following
        next_in[moment.conversation] = moment
        next_own = next_own if step.delegated else moment
    return found
