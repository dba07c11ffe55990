"""Finding the value that an agent needed, and the rewrite or handoff that took it away."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from ctxhealth.diagnosis.case import Case
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.actions import leaves, words_of

# Random ids of one shape share their prefix and little else; a misremembered one shares most of itself.
NEARLY = 0.8
# What a name adds to a likeness, so that it decides between two that are equally near.
NAMED = 0.3
_SHORTEST = 3
_LONGEST = 300
_TOKEN = re.compile(r"[\w#](?:[\w#@./:-]*\w)?")
_GENERIC = frozenset({"id", "ids", "number", "no", "ref", "reference", "code", "name", "key", "value", "uuid"})


class Need(NamedTuple):
    """A value that the agent lacked. `likeness` is to what it used instead; `is_named` if it went by that name."""

    value: str
    likeness: float
    is_named: bool

    @property
    def weight(self) -> float:
        return self.likeness + NAMED * self.is_named


def needed(case: Case, moment: Moment, name: str, used: str) -> Need | None:
    """The lost value for which `used` stands as the argument `name`, unless one that was in view fits better."""
    view = case.joined(moment.step.request)
    earlier = [each for each in case.said if each.moment.step.number < moment.step.number]
    named = set(_named(case, moment, name, [case.text(each.message) for each in earlier]))
    shape = _shape(used)
    alike = {
        token
        for each in earlier
        for token in _TOKEN.findall(case.text(each.message))
        if used and abs(len(token) - len(used)) <= 2 and _shape(token) == shape
    }
    needs = [Need(each, _likeness(each, used), each in named) for each in sorted((named | alike) - {used})]
    needs = [need for need in needs if need.is_named or need.likeness >= NEARLY]
    lost = max((need for need in needs if not holds(view, need.value)), key=lambda need: need.weight, default=None)
    rival = max((need.weight for need in needs if holds(view, need.value)), default=0)
    if lost is None or lost.weight < rival or (rival and lost.likeness < NEARLY):
        return None
    return lost


def removal(case: Case, moment: Moment, value: str) -> Moment:
    """The step from which a conversation did without a value: its first, if it never had it."""
    steps = case.before(moment)
    for earlier, later in zip(steps[-2::-1], steps[::-1], strict=False):
        returned = [each.message for each in earlier.exchange.responses] if earlier.exchange else []
        if holds(case.joined([*(each.message for each in later.change.removed), *returned]), value):
            return later
    return steps[0]


def holds(text: str, value: str) -> bool:
    """As a whole, and not as part of a longer word."""
    return value in text and re.search(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", text) is not None


def subject_of(name: str) -> list[str]:
    """What an argument is about: "booking" for `booking_id`."""
    return [word.removesuffix("s") for word in words_of(name) if word not in _GENERIC]


def _named(case: Case, moment: Moment, name: str, texts: list[str]) -> Iterator[str]:
    """Values that were passed under this name with success, or that stood right after it."""
    for earlier, (call, _, _) in case.outcomes:
        if earlier.step.number < moment.step.number:
            given = (str(value) for key, value in leaves(call.parsed_arguments()) if key == name)
            yield from filter(is_particular, given)
    if subject := subject_of(name):
        label = r"s?[ _-]?".join(map(re.escape, subject)) + rf"s?(?:[ _-]?(?:{'|'.join(sorted(_GENERIC))}))?"
        pattern = re.compile(rf"\b{label}\b(?: (?:is|was|of))?[\s\"'*`:=(\[]{{1,8}}({_TOKEN.pattern})", re.IGNORECASE)
        yield from (value for text in texts for value in pattern.findall(text) if is_particular(value))


def is_particular(value: str) -> bool:
    """Not an ordinary word, which anyone could come up with."""
    is_code = value.isupper() or re.search(r"[\d@/]", value)
    return _SHORTEST <= len(value) <= _LONGEST and " " not in value and bool(is_code)


def _shape(value: str) -> str:
    return re.sub(r"[^\W_]+", lambda run: "a" if run[0].isalpha() else "0", value)


def _likeness(a: str, b: str) -> float:
    same_places = sum(x == y for x, y in zip(a, b, strict=False)) / max(len(a), len(b))
    return max(same_places, SequenceMatcher(None, a, b, autojunk=False).ratio())
