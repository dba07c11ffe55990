"""A failed run, ready to be asked what was said where."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ctxhealth.detectors.moves import outcomes_of
from ctxhealth.diagnosis.causes import Cause, Confidence, Fact, Undoing
from ctxhealth.diagnosis.symptoms import Symptom
from ctxhealth.model.detector import Outcome
from ctxhealth.model.message import Message
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.quoting import quote
from ctxhealth.text.values import all_text

# A chain is read by a person; of a longer one, the middle is left out.
LONGEST_CHAIN = 8
# The source of a message that was put in among older ones.
REWRITE = "a rewrite of the history"


class Said(NamedTuple):
    """A message where it first shows. `source` says in words who it is from, and is None for a model's own."""

    moment: Moment
    message: Message
    source: str | None


class Case:
    def __init__(self, session: Session, moments: Sequence[Moment], symptom: Symptom) -> None:
        self.session, self.symptom = session, symptom
        self.moments = [moment for moment in moments if moment.step.number <= symptom.step]
        self.scene = self.moments[-1]
        self.failure = Fact(symptom.step, str(symptom))
        self._by_step = {moment.step.number: moment for moment in self.moments}
        self._texts: dict[str, str] = {}

    def at(self, step: int) -> Moment | None:
        return self._by_step.get(step)

    def text(self, message: Message) -> str:
        if message.key not in self._texts:
            self._texts[message.key] = all_text(message)
        return self._texts[message.key]

    def joined(self, messages: Iterable[Message]) -> str:
        return "\n".join(map(self.text, messages))

    def before(self, moment: Moment) -> list[Moment]:
        """The steps of its conversation, up to and with itself."""
        last = moment.step.number
        return [each for each in self.moments if each.conversation == moment.conversation and each.step.number <= last]

    def after(self, moment: Moment) -> Moment | None:
        """The next step of its conversation."""
        later = (each for each in self.moments if each.step.number > moment.step.number)
        return next((each for each in later if each.conversation == moment.conversation), None)

    @cached_property
    def said(self) -> list[Said]:
        """Each message once, in the order in which they came."""
        found: dict[str, Said] = {}
        for moment in self.moments:
            for each in _new_in(moment):
                found.setdefault(each.message.key, each)
        return list(found.values())

    @cached_property
    def outcomes(self) -> list[tuple[Moment, Outcome]]:
        return [(each, outcome) for each in self.moments if each.exchange for outcome in outcomes_of(each.exchange)]

    @cached_property
    def last_reply(self) -> Moment | None:
        return next((each for each in reversed(self.moments) if each.step.reply), None)

    def cause(
        self,
        kind: str,
        moment: Moment,
        confidence: Confidence,
        reason: str,
        facts: Iterable[Fact] = (),
        *,
        index: int | None = None,
        undoing: Undoing | None = None,
    ) -> Cause:
        """By default it is in the step's reply, and is undone by asking again."""
        step, chain = moment.step, list(dict.fromkeys([*facts, self.failure]))
        shown = [*step.request, *filter(None, [step.reply])]
        if index is None and step.reply:
            index, undoing = len(step.request), undoing or Undoing("reply", step.number)
        message = shown[min(index, len(shown) - 1)] if shown and index is not None else None
        if index is not None and index >= len(shown):
            responses = moment.exchange.responses if moment.exchange else ()
            message = next((each.message for each in responses if each.at == index), message)
            # A step holds no results, so the reply that asked for one stands for it.
            index = index if self.session._is_transcript else len(shown) - 1
        if (positions := self.session._positions) is not None and index is not None:
            index = positions[index] if index < len(positions) else None
        half = LONGEST_CHAIN // 2
        return Cause(
            kind=kind,
            step=step.number,
            message_index=index,
            message=quote(message.verbatim) if message else "",
            agent=step.agent,
            confidence=confidence,
            reason=reason,
            chain=tuple(chain if len(chain) <= LONGEST_CHAIN else chain[:half] + chain[-half:]),
            _undoing=undoing,
        )


def _new_in(moment: Moment) -> Iterator[Said]:
    for at, message in moment.change.added:
        is_put_in = any(each.at == at for each in moment.change.inserted) and message.role != "system"
        yield Said(moment, message, REWRITE if is_put_in else _SOURCES[message.role])
    if moment.step.reply:
        yield Said(moment, moment.step.reply, None)
    for call, _, holder in outcomes_of(moment.exchange) if moment.exchange else ():
        yield Said(moment, holder.message, f"the result of {call.name}")


_SOURCES = {
    "system": "the system prompt",
    "user": "the user's message",
    "tool": "a tool's result",
    "assistant": "an earlier reply",
}
