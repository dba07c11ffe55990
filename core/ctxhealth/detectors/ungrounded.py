"""`ungrounded_value`: an id, path or URL that nothing in the context supplied, followed to where it is reused."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from ctxhealth.detectors.grounding import Sources
from ctxhealth.model.detector import Change, Detector, Exchange, Placed
from ctxhealth.model.finding import Cleared, Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Opaque, ToolCall, ToolResult
from ctxhealth.model.recent import Recent
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step, Tool
from ctxhealth.text.actions import creates, leaves, only_reads, remembers
from ctxhealth.text.failures import failure_of
from ctxhealth.text.masking import mask
from ctxhealth.text.quoting import quote
from ctxhealth.text.values import Value, all_text, argument_value, values_in

# Bounds the state, and the work on a reply that is a table of invented test data.
MAX_SUSPECTS = 256
MAX_PER_REPLY = 32
# A read that returns this much more than the value itself has found something, so the guess was right.
_FOUND_CHARACTERS = 20
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# Failures that say nothing against the arguments.
_PASSING = re.compile(r"time[d ]*out|rate.limit|too many|\b(?:429|5\d\d)\b|connection|service unavailable", re.I)
_SHUT_OUT = re.compile(r"\b40[13]\b|robots|forbidden|unauthori|denied|unavailable", re.I)


@dataclass(slots=True)
class _Suspect:
    value: Value
    steps: list[int] = field(default_factory=list)
    trail: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    failures: int = 0
    was_passed: bool = False

    def note(self, step: int, where: str, message: Message) -> None:
        if step not in self.steps[-1:]:
            self.steps.append(step)
        self.trail = [*self.trail[:1], *self.trail[1:][-4:], f"step {step}: {where}"]
        self.keys = [*self.keys[-8:], message.key]


class UngroundedValueDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._sources = Sources()
        self._suspects: Recent[str, _Suspect] = Recent(MAX_SUSPECTS)
        self._tools: tuple[Tool, ...] | None = None
        self._is_blind = False
        self._has_pictures = False

    def on_request(self, change: Change) -> Iterator[Cleared]:
        step = change.step
        self._is_blind = self._is_blind or (step.partial and change.previous is None)
        if step.tools != self._tools:
            self._tools = step.tools
            self._sources.add(
                json.dumps([[t.name, t.description, t.parameters] for t in step.tools or ()], ensure_ascii=False)
            )
        for _, message in change.added:
            # Replies that we did not see being written may rest on a context that we did not see either.
            self._learn(message)
            if message.role in ("user", "system") and len(self._suspects):
                yield from self._confirm([each for each in self._suspects.values() if each.value.text in message.text])

    def on_reply(self, step: Step) -> Iterator[Finding]:
        if step.reply is None or self._is_blind:
            return
        for part in step.reply.parts:
            if isinstance(part, Opaque):  # What a tool on the provider's side found.
                self._sources.add(json.dumps(part.data, ensure_ascii=False))
        reply = Placed(len(step.request), step.reply)
        for value in _stated(step.reply.text):
            if suspect := self._suspect(value):
                suspect.note(step.number, "stated in the reply", step.reply)
                # Beside a call, it may be a name for something that the call is about to make.
                if value.kind == "id" and not step.reply.tool_calls:
                    is_first = len(suspect.steps) == 1
                    fate = "The agent has stated it." if is_first else "It has spread to the agent's answer."
                    yield self._finding(suspect, fate, step.number, reply, is_first)
        for call in step.reply.tool_calls:
            is_stored = remembers(call)
            for value, is_argument in _used(call):
                suspect = self._suspects.get(value.text)
                suspect = suspect or (self._suspect(value) if is_argument or is_stored else None)
                if suspect is None:
                    continue
                suspect.note(step.number, f"{call.name}({quote(call.canonical_arguments(), 160)})", step.reply)
                suspect.was_passed = suspect.was_passed or is_argument or is_stored
                if is_stored and not is_argument:
                    yield self._finding(suspect, f"It was written to memory by {call.name}.", step.number, reply)

    def on_exchange(self, exchange: Exchange) -> Iterator[Finding | Cleared]:
        if exchange.inherited or not len(self._suspects):
            return
        for call, result, holder in exchange.outcomes:
            used = {value.text: is_argument for value, is_argument in _used(call)}
            failure = failure_of(result)
            for text, is_argument in used.items():
                if suspect := self._suspects.get(text):
                    if failure is None and is_argument and _bears_out(suspect.value, call, result):
                        yield from self._confirm([suspect])
                    elif failure and (is_argument or text in failure) and _may_blame(suspect.value, failure):
                        suspect.failures += 1
                        suspect.note(exchange.step, f"failed with: {quote(failure)}", holder.message)
                        # Guessing at a path, once, is how anyone explores.
                        is_guess = suspect.value.kind == "path" and suspect.failures == 1
                        yield self._finding(
                            suspect, f"{call.name} failed on it.", exchange.step, exchange.reply, is_guess
                        )
                    elif is_argument or suspect.was_passed:
                        has_spread = len(suspect.steps) > 1 and suspect.value.kind != "path"
                        fate = f"It has spread to {call.name}." if has_spread else f"It was passed to {call.name}."
                        yield self._finding(suspect, fate, exchange.step, exchange.reply, not has_spread)
            if failure is None:
                found = [each for each in self._suspects.values() if each.value.text not in used]
                yield from self._confirm(
                    [each for each in found if len(each.steps) == 1 and each.value.text in result.text]
                )

    def _learn(self, message: Message) -> None:
        self._sources.add(all_text(message))
        parts = [*message.parts, *(part for result in message.tool_results for part in result.content)]
        self._has_pictures = self._has_pictures or any(isinstance(part, Media) for part in parts)
        for part in parts:
            if isinstance(part, Opaque):
                self._sources.add(json.dumps(part.data, ensure_ascii=False))

    def _suspect(self, value: Value) -> _Suspect | None:
        """One that is suspected stays so when a tool echoes it."""
        if (known := self._suspects.get(value.text)) or self._sources.supply(value):
            return known
        self._suspects.put(value.text, suspect := _Suspect(value))
        return suspect

    def _confirm(self, suspects: list[_Suspect]) -> Iterator[Cleared]:
        for suspect in suspects:
            self._suspects.pop(suspect.value.text)
            self._sources.add(suspect.value.text)
            yield Cleared(suspect.value.text)

    def _finding(self, suspect: _Suspect, fate: str, step: int, reply: Placed, is_minor: bool = False) -> Finding:
        kind, text = suspect.value
        return Finding(
            kind="ungrounded_value",
            # The model may have read it in a picture, which we cannot.
            severity=Severity.INFO if is_minor or self._has_pictures else Severity.WARNING,
            step=step,
            since_step=suspect.steps[0],
            message_index=reply.at,
            summary=f"Nothing in the context supplied the {kind} that first appears at step {suspect.steps[0]}. {fate}",
            evidence="\n".join([f"{kind}: {quote(text)}", *suspect.trail]),
            advice=f"Have the agent look the {kind} up or ask for it, and correct whatever was written with it.",
            episode=text,
            anchors=tuple(suspect.keys),
        )


def _stated(text: str) -> list[Value]:
    values = dict.fromkeys(value for value in values_in(_CODE.sub("", text)) if value.kind != "path")
    # A bare number in prose may have been worked out.
    return [each for each in islice(values, MAX_PER_REPLY) if not each.text.isdigit() and _is_public(each)]


def _used(call: ToolCall) -> list[tuple[Value, bool]]:
    """Each value in a call, and whether it is a whole argument or only stands in some text. Secrets are left out."""
    used: dict[Value, bool] = {}
    for key, given in leaves(call.parsed_arguments()):
        if value := argument_value(key, given):
            used[value] = True
        elif isinstance(given, str):
            used = dict.fromkeys(values_in(given), False) | used
    ranked = sorted(used.items(), key=lambda item: not item[1])[:MAX_PER_REPLY]
    return [(value, is_argument) for value, is_argument in ranked if _is_public(value)]


def _is_public(value: Value) -> bool:
    return mask(value.text) == value.text


def _may_blame(value: Value, failure: str) -> bool:
    """A page or a file that is out of reach may well exist."""
    return not _PASSING.search(failure) and not (value.kind in ("path", "URL") and _SHUT_OUT.search(failure))


def _bears_out(value: Value, call: ToolCall, result: ToolResult) -> bool:
    """Whether a call that succeeded shows that the thing exists, or has just made it."""
    if creates(call) or value.kind in ("path", "URL"):
        return not remembers(call)
    return only_reads(call) and len(result.text) >= len(value.text) + _FOUND_CHARACTERS
