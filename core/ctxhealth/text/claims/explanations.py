"""Whether something that came between two claims accounts for the difference."""

import re
from functools import cached_property
from typing import Literal

from ctxhealth.text.atoms.patterns import Cue
from ctxhealth.text.claims import tables
from ctxhealth.text.claims.reading import Claim
from ctxhealth.text.claims.statements import CHANGE, CORRECTION
from ctxhealth.text.claims.values import Value
from ctxhealth.text.claims.vocabulary import concepts

Source = Literal["person", "call", "result", "assistant"]

# A long document holds most common words somewhere, so a subject's words count only within this many characters.
_NEARBY = 300
# Enough places to try in one text, which keeps the search linear.
_MOST_PLACES = 50
# A shorter value, such as 12, turns up in any text of some length by chance.
_DISTINCTIVE_LENGTH = 4

_ACTION = Cue(
    r"(?<![a-z])(?:set|updat|chang|modif|edit|writ|creat|delet|remov|add(?!r)|cancel|enabl|disabl|turn|switch|mov|fix"
    r"|resched|restart|start|stop|install|upgrad|downgrad|deploy|appl(?:y|ied)|patch|replac|renam|reset|insert|book|pay"
    r"|send|sent|submit|approv|rais|lower|increas|reduc|clear|open|clos|lock|unlock|toggl|mak|push|extend|bump|revert)"
)
_OWN_ACT = Cue(r"\b(?:i|we|let|been|just)\b|^\W*\w+ing\b")
_RUN = Cue(r"(?<![a-z])(?:run|exec|python|node|npm|cargo|sed -i|sh )|test|> ?[\w/]")
_CHALLENGE = Cue(
    r"\b(?:are you (?:sure|certain)|(?:check|look|try) (?:\w+ )?again|double.check|re-?check|wrong|incorrect|mistake"
    r"|not (?:right|correct|true)|(?:what|how) about|what if"
    r"|the other|another|instead|actually|i meant|and (?:for|the))\b"
)
_ASSERTION = re.compile(r"(?:^|(?<=[.!?\n]))[^.!?\n]++(?!\?)")


class Interlude:
    """Something said or done in a conversation. Nothing is read until a conflict makes it matter."""

    def __init__(self, source: Source, text: str) -> None:
        self.source = source
        self._text = text

    @cached_property
    def text(self) -> str:
        return self._text.lower()

    @cached_property
    def acts(self) -> bool:
        # A call says what it does in its name, or in the first words of its command.
        return bool(_ACTION.search(self.text[: _NEARBY if self.source == "call" else None]))


def explains(interlude: Interlude, earlier: Claim, later: Claim) -> bool:
    text = interlude.text
    about = _subject_stems(earlier, later)
    if interlude.source == "assistant":
        lines = re.split(r"[.!?]\s|\n", text) if _mentions_any(text, about) else ()
        return any(_mentions_any(line, about) and _announces_change(line) for line in lines)
    if _brings_value(text, earlier, later):
        return True
    if interlude.source == "person":
        if _CHALLENGE.search(text) and (len(text) < _NEARBY // 4 or _mentions_any(text, about)):
            return True
        # Asking about a thing again gives no reason for another answer; asking to change it does.
        said = text if interlude.acts else " ".join(_ASSERTION.findall(text))
        return _mentions_any(said, about) or (interlude.acts and _mentions_any(text, _said_stems(later)))
    if not earlier.names and not later.names:
        topic = earlier.subject | later.subject or earlier.predicate | later.predicate
        topic = topic - concepts(tables.LIGHT) or topic
        works = interlude.source == "call" and (interlude.acts or _RUN.search(text[:_NEARBY]))
        if topic <= concepts(tables.PASSING) | (concepts(tables.IN_HAND) if works else set()):
            return True
    if interlude.source == "call" and (later.is_personal or interlude.acts) and _mentions_any(text[:_NEARBY], about):
        return True
    names = [[slot.value.text] for slot in later.names if not slot.value.is_proper and _is_distinctive(slot.value)]
    return _mentions_any(text, names) or _mentions_most(text, about)


def mentions_value(text: str, value: Value) -> bool:
    if value.kind == "amount" and not value.text[0].isdigit():
        return False
    digits = value.text.removesuffix(".00") if value.kind == "amount" else value.text
    if value.kind == "time" and value.parts:
        hour = int(value.parts[0]) + 12 * (value.parts[2] == "p")
        if f"{hour:02}:{int(value.parts[1]):02}" in text:
            return True
    if value.kind == "date" and all(value.parts[1:3]) and f"-{value.parts[1]:0>2}-{value.parts[2]:0>2}" in text:
        return True
    return digits in text and bool(re.search(rf"(?<![^\W_])(?<!\d\.){re.escape(digits)}(?!\d)", text))


def _announces_change(line: str) -> bool:
    is_own_act = _OWN_ACT.search(line) and _ACTION.search(line)
    return bool(is_own_act) or " new " in line or CHANGE.occur_in(line) or CORRECTION.occur_in(line)


def _is_distinctive(value: Value) -> bool:
    return len(value.text) >= _DISTINCTIVE_LENGTH


def _brings_value(text: str, earlier: Claim, later: Claim) -> bool:
    known = [slot.value for slot in earlier.values]
    return any(
        slot.value not in known
        and (len(text) < _NEARBY or _is_distinctive(slot.value) or slot.value.unit in ("usd", "eur", "gbp"))
        and mentions_value(text, slot.value)
        for slot in later.values
    )


def _subject_stems(earlier: Claim, later: Claim) -> list[list[str]]:
    """The spellings of each word that says what both claims are about."""
    light = concepts(tables.LIGHT)
    shared = (earlier.subject | earlier.predicate) & (later.subject | later.predicate) - light
    keys = shared & (earlier.subject | later.subject) or shared
    stems = [[claim.stems[key].removesuffix("i") for claim in (earlier, later)] for key in sorted(keys)]
    return stems + [[slot.value.text] for slot in later.names]


def _said_stems(claim: Claim) -> list[list[str]]:
    return [[claim.stems[key]] for key in claim.predicate - concepts(tables.LIGHT) if len(key) >= _DISTINCTIVE_LENGTH]


def _places(text: str, spellings: list[str]) -> list[int]:
    """Where a word starts with one of the spellings, in a snake_case name too."""
    places = []
    for spelling in set(spellings):
        at = -1
        for _ in range(_MOST_PLACES):
            if (at := text.find(spelling, at + 1)) < 0:
                break
            if not text[at - 1 : at].isalnum():
                places.append(at)
    return places


def _mentions_any(text: str, about: list[list[str]]) -> bool:
    return any(_places(text, spellings) for spellings in about)


def _mentions_most(text: str, about: list[list[str]]) -> bool:
    places = [_places(text, spellings) for spellings in about]
    # A short result is about little else, so that one word shows its subject.
    needed = 1 if len(text) < _NEARBY else min(len(about), 2)
    return any(
        sum(any(abs(at - other) <= _NEARBY for other in others) for others in places) >= needed
        for each in places
        for at in each
    )
