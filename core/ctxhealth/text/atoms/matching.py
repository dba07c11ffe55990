"""Whether one meaning keeps another."""

from collections.abc import Iterable
from functools import cache

from ctxhealth.text.atoms import lexicon, synonyms
from ctxhealth.text.atoms.meaning import Meaning, Stance
from ctxhealth.text.atoms.tokens import Mark, concept, is_literal, table_rows

# Above two thirds: of three content words none may go, and of four, one.
KEPT_SHARE = 0.7
# The same limit on the same number is strong evidence, so fewer of the words around it are needed.
_KEPT_SHARE_WITH_LIMIT = 0.55
_LIGHT_WEIGHT = 0.2
_NAME_WEIGHT = 1.5

LIMITS = Stance.AT_MOST | Stance.AT_LEAST


def weight(key: str, meaning: Meaning) -> float:
    if key in light_keys():
        return _LIGHT_WEIGHT
    return _NAME_WEIGHT if key in meaning.names or is_literal(key) else 1.0


def keeps(found: Meaning, rule: Meaning, *, as_order: bool) -> bool:
    """Whether `found` says what `rule` says; with `as_order`, telling that it once happened is not enough."""
    total = kept = 0.0
    has_force = not as_order
    has_limit = False
    for key, stance in rule.stances.items():
        share = weight(key, rule)
        total += share
        other = counterpart(key, rule, found)
        if other is None:
            if is_literal(key) or any(rival not in rule.stances for rival in rivals(key) & found.stances.keys()):
                return False
        elif agrees(stance, found.stances.get(other, Stance.BANNED)):
            kept += share
            has_force = has_force or other in found.ordered
            has_limit = has_limit or bool(stance & LIMITS)
        elif share > _LIGHT_WEIGHT:
            return False
    return has_force and total > 0 and kept / total >= (_KEPT_SHARE_WITH_LIMIT if has_limit else KEPT_SHARE)


def agrees(stance: Stance, found: Stance) -> bool:
    if stance & LIMITS:
        return bool(stance & found & LIMITS)
    if found & LIMITS:
        return True
    if stance == Stance.HELD:
        return bool(found & (Stance.HELD | Stance.BANNED))
    if stance == Stance.BANNED | Stance.HELD:
        return bool(found & stance)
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
    return _alternatives().get(key, frozenset())


def _concepts(words: Iterable[str]) -> list[str]:
    return [concept(word) for word in words]


@cache
def light_keys() -> frozenset[str]:
    return frozenset(_concepts(lexicon.LIGHT_WORDS))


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
