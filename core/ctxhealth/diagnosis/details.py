"""Linking a failure to a date, a time, an amount or a street address that the user gave and a rewrite dropped.

Unlike an id, each can be spelled in many ways, and so is compared by what it means.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from ctxhealth.diagnosis.case import REWRITE, Case
from ctxhealth.diagnosis.causes import Cause, Confidence, Fact
from ctxhealth.diagnosis.losses import holds, loss, removal, subject_of
from ctxhealth.model.message import Message
from ctxhealth.model.parts import ToolCall
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.actions import leaves, only_reads, words_of
from ctxhealth.text.claims.values import Value, differ, find_values
from ctxhealth.text.failures import failure_of
from ctxhealth.text.quoting import quote
from ctxhealth.text.speakers import is_from_person
from ctxhealth.text.values import LONGEST, names_id

Kind = Literal["date", "time", "amount", "address"]

# Each costs a search of the whole run.
MAX_ARGUMENTS = 16
# Of a longer message, such as a dump, only this much is read for other spellings.
_READ = 20_000
_NAMES: dict[Kind, frozenset[str]] = {
    "date": frozenset({"date", "deadline"}),
    "time": frozenset({"time"}),
    "amount": frozenset({"amount", "price", "total", "cost", "budget", "fee"}),
    "address": frozenset({"address", "street"}),
}
_MISSING = re.compile(r"\b(?:missing|required?)\b", re.IGNORECASE)
_LIMITS = ("than ", "at most ", "up to ", "maximum of ")
_CURRENCIES = ("usd", "eur", "gbp")
_STREET = re.compile(
    r"\b(\d{1,5}[A-Za-z]?) ([A-Z0-9][\w'.-]{0,30})(?: [A-Z][\w'.-]{0,30}){0,2} "
    r"(?i:st(?:reet)?|r(?:oa)?d|lane|ln|ave(?:nue)?|dr(?:ive)?|boulevard|blvd|way|court|place|square|terrace|close)\b"
)


class _Detail(NamedTuple):
    """`text` is as it was written."""

    kind: Kind
    text: str
    value: Value

    def fits(self, other: _Detail) -> bool:
        if self.kind == "address":
            return other.kind == "address" and self.value.parts == other.value.parts
        return self.kind == other.kind and not differ(self.value, other.value)


def detail_causes(case: Case) -> Iterator[Cause]:
    """Of the failed call, or with none, of the changes that the run made."""
    if not any(each.change.removed or each.change.previous is None for each in case.moments[1:]):
        return
    failed = case.symptom.outcome
    deeds = [
        (moment, outcome.call)
        for moment, outcome in reversed(case.outcomes)
        if (outcome is failed if failed else not only_reads(outcome.call) and not failure_of(outcome.result))
    ]
    arguments = ((moment, call, *each) for moment, call in deeds for each in _arguments(case, call))
    reader = _Reader(case)
    for moment, call, name, kind, used in islice(arguments, MAX_ARGUMENTS):
        for told in reader.told(moment, call, kind, used):
            if taker := reader.taker(moment, told, used):
                passed = f"passed {quote(used.text)}" if used else f"gave no usable {kind}"
                deed = Fact(moment.step.number, f"{moment.step.agent or 'the agent'} {passed} to {call.name}")
                is_sure = failed and _is_blamed(case.symptom.error, name, kind, used)
                confidence = Confidence.TRACED if is_sure else Confidence.LIKELY
                yield loss(case, taker, moment, confidence, kind, told.text, reader.holder_of(told), [deed])
                break


def _arguments(case: Case, call: ToolCall) -> Iterator[tuple[str, Kind, _Detail | None]]:
    """Each argument's name, the kind of detail that it is for, and the one that it holds, if any."""
    error, seen = case.symptom.error, set()
    for name, given in leaves(call.parsed_arguments()):
        text = "" if given is None else str(given)
        if isinstance(given, bool) or len(text) > LONGEST or names_id(name):
            continue
        named = next((kind for kind, names in _NAMES.items() if not names.isdisjoint(words_of(name))), None)
        # A bare number is an amount, and prose holds a detail, only if the name says so.
        found = [
            each
            for each in _details(text.replace("T", " ") if text[:4].isdigit() and " " not in text else text)
            if each.kind == named or (each.kind != "amount" and text.startswith(each.text))
        ]
        seen.update([named, *(each.kind for each in found)])
        if found:
            yield name, found[0].kind, found[0]
        elif named and "@" not in text and _is_blamed(error, name, named, None):
            yield name, named, None
    if case.symptom.outcome and _MISSING.search(error):
        yield from ((kind, kind, None) for kind in _NAMES if kind not in seen and _is_blamed(error, kind, kind, None))


def _is_blamed(error: str, name: str, kind: Kind, used: _Detail | None) -> bool:
    """Whether the error speaks of this argument."""
    words, subject = {word.removesuffix("s") for word in words_of(error)}, subject_of(name)
    is_named = (bool(subject) and words.issuperset(subject)) or kind.removesuffix("s") in words
    return is_named or (used is not None and holds(error, used.text))


def _details(text: str) -> list[_Detail]:
    found = [
        _Detail("address", each[0], Value("name", each[0], (each[1].lower(), each[2].lower())))
        for each in _STREET.finditer(text)
    ]
    for start, end, value in find_values(text):
        # A month or a weekday alone fits too many days, and a limit or a range is a rule.
        is_exact = all(value.parts[1:3]) if value.kind == "date" else value.low == value.high
        is_limit = value.kind == "amount" and text.endswith(_LIMITS, 0, start)
        if is_exact and not is_limit and value.kind != "name" and value.kind != "version":
            found.append(_Detail(value.kind, text[start:end], value))
    return found


class _Reader:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._read: dict[str, list[_Detail]] = {}

    def holder_of(self, detail: _Detail) -> Callable[[Message], bool]:
        return lambda message: detail.text in self._case.text(message) or any(map(detail.fits, self._in(message)))

    def told(self, moment: Moment, call: ToolCall, kind: Kind, used: _Detail | None) -> list[_Detail]:
        """What the user last said of this kind, less what this call or an earlier change has already used."""
        number = moment.step.number
        for each in reversed(self._case.said):
            if each.moment.step.number <= number and is_from_person(each.message):
                found = (one for one in self._in(each.message) if one.kind == kind)
                if told := [one for one in found if kind != "amount" or one.value.unit in _CURRENCIES]:
                    break
        else:
            return []
        if used and any(map(used.fits, told)):
            return []
        done = [
            outcome.call
            for earlier, outcome in self._case.outcomes
            if each.moment.step.number <= earlier.step.number < number
            and not (only_reads(outcome.call) or failure_of(outcome.result))
        ]
        spent = [one for made in (call, *done) for _, _, one in _arguments(self._case, made) if one]
        return [one for one in told if not any(map(one.fits, spent))]

    def taker(self, moment: Moment, told: _Detail, used: _Detail | None) -> Moment | None:
        """The step that dropped what was told, unless what was used instead is older than that or has a source."""
        if any(map(self.holder_of(told), moment.step.request)):
            return None
        taker = removal(self._case, moment, self.holder_of(told))
        for each in self._case.said if used else ():
            number = each.moment.step.number
            is_source = number < moment.step.number and each.source not in (None, REWRITE)
            if used and (is_source or number < taker.step.number) and any(map(used.fits, self._in(each.message))):
                return None
        return taker

    def _in(self, message: Message) -> list[_Detail]:
        if message.key not in self._read:
            self._read[message.key] = _details(self._case.text(message)[:_READ])
        return self._read[message.key]
