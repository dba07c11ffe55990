"""Looking words up in the tables."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from ctxhealth.text.atoms import lexicon, synonyms
from ctxhealth.text.atoms.tokens import stemmed, table_rows
from ctxhealth.text.claims import tables

# Words that say "not" and something more, with that something.
_NEGATIVE_WORDS = {"unable": "allow", "impossible": "allow", "ineligible": "allow", "unnecessary": "require"}
_NEGATIVE_WORDS |= dict.fromkeys(("prohibited", "forbidden", "banned", "disallowed", "prohibits", "forbids"), "allow")
_NEGATIVE_WORDS |= {"lacks": "has", "lack": "has", "unpaid": "paid", "incomplete": "complete"}
_NEGATIVE_WORDS |= {
    prefix + word: word
    for prefix, words in {
        "in": "valid correct accurate compatible sufficient secure consistent accessible significant sensitive "
        "conclusive effective adequate dependent visible applicable formal",
        "im": "mutable",
        "il": "legal",
        "dis": "connected",
    }.items()
    for word in words.split()
}
_FILLERS = frozenset(tables.FILLERS.split())
# Between "is" and a value, these only link the two.
_LINKS = frozenset({"configured", "called", "named", "expected", "estimated", "listed", "priced"})
_NOT_ABILITIES = ("variable", "capable", "portable", "durable", "writable", "disable", "disabled", "disables")
_NOT_NEGATIVE = ("uni", "under", "unless", "until", "none")
# "Unit" and "undo" are no negations; "unset" is the shortest that is.
_NEGATED_LENGTH = 5


class Word(NamedTuple):
    """`key` is the concept, or empty for a function word."""

    text: str
    stem: str
    key: str


def words(text: str) -> Iterator[Word]:
    """The words of `text`, with each known phrase as one and "unavailable" as "not available"."""
    pairs = stemmed(text)
    phrases = _phrases()
    at = 0
    while at < len(pairs):
        word, stem = pairs[at]
        if word in _FILLERS or (word in _LINKS and 0 < at < len(pairs) - 1 and pairs[at - 1][0] in lexicon.AUXILIARIES):
            at += 1
            continue
        if positive := _without_negation(word):
            yield Word("not", "not", "")
            word, stem = stemmed(positive)[0]
        if stem.endswith("abl") and len(stem) > _NEGATED_LENGTH and word not in _NOT_ABILITIES:
            stem = stem.removesuffix("abl")  # The stemmer leaves the ending on short words, such as "nullable".
        for rest, key in phrases.get(stem, ()):
            if not rest or [later for _, later in pairs[at + 1 : at + 1 + len(rest)]] == rest:
                is_function = word in lexicon.FUNCTION_WORDS and rest
                yield Word(key if is_function else word, pairs[at + len(rest)][1] if is_function else stem, key)
                at += len(rest)
                break
        else:
            yield Word(word, stem, "" if word in lexicon.FUNCTION_WORDS or not word[0].isalnum() else stem)
        at += 1


@lru_cache(maxsize=4_096)
def key_of(entry: str) -> str:
    word = [Word(entry, entry, ""), *words(entry)][-1]
    return word.key or word.text


@cache
def concepts(table: str) -> frozenset[str]:
    return frozenset(key_of(entry) for row in table_rows(table) for entry in row)


def are_opposed(first: str, second: str) -> bool:
    theirs = _sides().get(second, {})
    return any(theirs.get(line, side) != side for line, side in _sides().get(first, {}).items())


def are_alike(first: str, second: str) -> bool:
    theirs = _sides().get(second, {})
    return any(theirs.get(line) == side for line, side in _sides().get(first, {}).items())


def are_rivals(first: str, second: str) -> bool:
    return first != second and second in _kin().get(first, ())


@cache
def contrasting() -> frozenset[str]:
    """The concepts that have an opposite or a rival."""
    return frozenset(_sides()).union(_kin())


def is_state(key: str) -> bool:
    return key in _sides()


def _without_negation(word: str) -> str:
    if len(word) >= _NEGATED_LENGTH and word.startswith(("un", "non")) and word not in _NEGATIVE_WORDS:
        is_negative = word.isalpha() and not word.startswith(_NOT_NEGATIVE) and word != "nonstop"
        return word[2 if word[0] == "u" else 3 :] if is_negative else ""
    return _NEGATIVE_WORDS.get(word, "")


@cache
def _kin() -> dict[str, set[str]]:
    """For each concept, the members of all its families."""
    kin: dict[str, set[str]] = {}
    for row in table_rows(tables.FAMILIES):
        family = set(map(key_of, row))
        for key in family:
            kin.setdefault(key, set()).update(family)
    return kin


@cache
def _sides() -> dict[str, dict[int, int]]:
    """For each state, its side on each line that it stands on."""
    sides: dict[str, dict[int, int]] = {}
    for number, line in enumerate(tables.STATES.strip().splitlines()):
        for side, entries in enumerate(line.split(" / ")):
            for entry in entries.split(", "):
                sides.setdefault(key_of(entry), {})[number] = side
    return sides


@cache
def _phrases() -> dict[str, list[tuple[list[str], str]]]:
    """By first stem: the other stems of each phrase and its concept, the longest first."""
    meanings = {
        tuple(stem for _, stem in stemmed(entry)): stemmed(row[0])[0][1]
        for row in table_rows(synonyms.CONCEPTS) + table_rows(tables.CONCEPTS)
        for entry in row
    }
    table: dict[str, list[tuple[list[str], str]]] = {}
    for phrase in sorted(meanings, key=len, reverse=True):
        if phrase != ("is",):
            table.setdefault(phrase[0], []).append((list(phrase[1:]), meanings[phrase]))
    return table
