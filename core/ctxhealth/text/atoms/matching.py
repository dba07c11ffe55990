"""Whether one meaning keeps another."""

from collections.abc import Iterable
from functools import cache

from ctxhealth.text.atoms import lexicon, synonyms
from ctxhealth.text.atoms.meaning import Meaning
from ctxhealth.text.atoms.polarity import Stance
from ctxhealth.text.atoms.tokens import Mark, concept, is_literal, table_rows

# Where other words stand in the place of the missing ones, the rule may be about something else. Above two thirds:
# of three content words none may be replaced, and of four, one.
_KEPT_SHARE = 0.7
# Where words are only left out, the rule has become shorter or wider, which is what a summary does. Above a half: of
# two content words neither may go. The same goes for a long rule, and for one whose limit and number were found.
_KEPT_SHARE_WHEN_SHORTENED = 0.55
_LONG_RULE_WEIGHT = 6.0

_EMPTY_WEIGHT = 0.2
_NAME_WEIGHT = 1.5
# "Branch" adds little to "the main branch", but it is all that "never delete a branch" is about.
_GENERIC_WEIGHT, _REPLACED_GENERIC_WEIGHT = 0.3, 0.6

_RESTRICTING = frozenset({Mark.ONLY, Mark.MUST, Mark.NEED, Mark.EXCEPT, Mark.MAX})
LIMITS = Stance.AT_MOST | Stance.AT_LEAST


def keeps(found: Meaning, rule: Meaning, *, as_order: bool) -> bool:
    """Whether `found` says what `rule` says; with `as_order`, telling that it once happened is not enough."""
    scopes = found.groups if len(rule.groups) == 1 else [set(found.stances)]
    return any(_keeps_within(scope, found, rule, as_order) for scope in scopes)


def _keeps_within(scope: set[str], found: Meaning, rule: Meaning, as_order: bool) -> bool:
    kept: dict[str, str] = {}
    for key, stance in rule.stances.items():
        other = counterpart(key, rule, found)
        # One ban on changing the tests and another on sharing the schema do not ban changing the schema.
        if other is None or (other and stance == Stance.BANNED and other not in scope):
            if is_literal(key) or any(rival not in rule.stances for rival in rivals(key) & scope):
                return False
        elif agrees(stance, found.stances.get(other, Stance.BANNED)):
            kept[key] = other
        elif key not in light_keys():
            return False
    matched = set(kept.values())
    if not matched & scope or (as_order and not matched & found.ordered):
        return False
    is_reworded = bool(scope - matched - _empty_keys())
    if is_reworded and as_order and not matched & found.insisted:
        return False
    if is_reworded and Mark.ONLY in rule.marks and not found.marks & _RESTRICTING:
        return False
    if rule.names - kept.keys() and (found.names & scope) - matched - _empty_keys():
        return False
    weights = {key: _weight(key, rule, is_replaced=is_reworded and key not in kept) for key in rule.stances}
    total = sum(weights.values())
    is_lenient = not is_reworded or total >= _LONG_RULE_WEIGHT or any(rule.stances[key] & LIMITS for key in kept)
    return sum(weights[key] for key in kept) / total >= (_KEPT_SHARE_WHEN_SHORTENED if is_lenient else _KEPT_SHARE)


def _weight(key: str, rule: Meaning, *, is_replaced: bool) -> float:
    if key in _empty_keys():
        return _EMPTY_WEIGHT
    if key in light_keys():
        return _REPLACED_GENERIC_WEIGHT if is_replaced and key not in rule.modified else _GENERIC_WEIGHT
    if key in rule.names or is_literal(key):
        return _NAME_WEIGHT
    # "No alcohol" says "don't pour alcohol"; with another verb in its place, it would be another rule.
    return _REPLACED_GENERIC_WEIGHT if key in rule.actions and not is_replaced else 1.0


def agrees(stance: Stance, found: Stance) -> bool:
    if stance & LIMITS:
        return bool(stance & found & LIMITS)
    if found & LIMITS:
        return True
    if stance == Stance.HELD:
        return bool(found & (Stance.HELD | Stance.BANNED))
    return bool(stance & found)


def counterpart(key: str, rule: Meaning, found: Meaning) -> str | None:
    """The concept of `found` that stands for `key`. The empty string is the unnamed action of "X is off limits"."""
    if key in found.stances:
        return key
    for other in relatives(key):
        if other in found.stances and other not in rule.stances:
            return other
    if Mark.ALL in found.marks and key in rule.actions:
        return ""
    return None


def relatives(key: str) -> list[str]:
    return _broader().get(key, [])


def rivals(key: str) -> frozenset[str]:
    return _alternatives().get(key, frozenset()) | {key[3:] if key.startswith("non") else f"non{key}"}


@cache
def light_keys() -> frozenset[str]:
    return _empty_keys() | frozenset(_concepts(lexicon.GENERIC_NOUNS))


@cache
def _empty_keys() -> frozenset[str]:
    return frozenset(_concepts(lexicon.EMPTY_WORDS))


def _concepts(words: Iterable[str]) -> list[str]:
    return [concept(word) for word in words]


@cache
def _broader() -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for broad, *narrow in map(_concepts, table_rows(synonyms.BROADER)):
        for key in narrow:
            table.setdefault(key, []).append(broad)
    return table


@cache
def _alternatives() -> dict[str, frozenset[str]]:
    return {key: frozenset(row) - {key} for row in map(_concepts, table_rows(synonyms.ALTERNATIVES)) for key in row}
