"""How likely each piece is to be needed again.

A piece counts for its own text, and for the values in it: ids, paths, amounts and names, which a model cannot work out
but only copy. Either counts once, however often the conversation repeats it. The weights follow how often the next
turn of real support, tool-using and coding agents went on to use a value or quote a line.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, filterfalse

from ctxhealth.repair.shrinking.pieces import Piece
from ctxhealth.repair.shrinking.slots import Slot, Source
from ctxhealth.repair.shrinking.text_outline import ERROR_SIGN, MARGIN

# What a token is worth. Code has to be quoted exactly to be edited, while prose and logs are only read, and an agent
# returns most to the code that it wrote or singled out.
PROSE: Mapping[Source, float] = {"person": 8, "arguments": 1.5, "speech": 1, "result": 1, "output": 1, "media": 1}
CODE: Mapping[Source, float] = {"person": 8, "arguments": 7, "speech": 7, "result": 4, "output": 4, "media": 0}
# What a value is worth if it is its text's only one. It falls with the root of their number.
VALUE: Mapping[Source, float] = {
    "person": 600,
    "arguments": 600,
    "speech": 600,
    "result": 400,
    "output": 400,
    "media": 0,
}
# Ids are passed on to other calls, while measurements and times are mostly read once.
IDENTIFIER, MEASUREMENT = 2.0, 0.5
# Worth falls with this power of the age in exchanges.
TEXT_DECAY = 0.6
VALUE_DECAY = 0.5
# The share of its worth that a text has where another copy is kept, and where a later read has replaced it.
REPEATED = 0.05
OUTDATED = 0.2
# What a line that reports an error adds, and the first and last lines, which say what a text is and how it ended.
ERROR = 150.0
EDGE = 12.0
# The turns whose words say what the agent is working on now. A word of theirs that only one piece has adds `FOCUS` to
# that piece and multiplies its worth by 1 + `NEAR`; the rest of its text gains by `AROUND`.
FOCUS_TURNS = 3
FOCUS = 10.0
NEAR = 0.5
AROUND = 1.0
SHORTEST_WORD = 4
# Anything longer is a blob, which no model copies.
LONGEST_VALUE = 200


def _spacing_all_but(kept: bytes) -> bytes:
    return bytes(byte if bytes([byte]).isalnum() or byte in kept else ord(" ") for byte in range(256))


# Splitting bytes is several times faster than a pattern, and every word of the history comes through here.
_WORDS = _spacing_all_but(b"_" + bytes(range(128, 256))).lower()
_VALUES = _spacing_all_but(b"_#./-")
_VALUE_SIGN = re.compile(rb"[\d_/]")
_FIELD_NAMES = re.compile(rb'"(?:\$columns":\[[^\]]{0,2000}|[A-Za-z_ .$]{1,60}":)')
_CAPITALS = re.compile(rb'"([A-Z]{6,12})"')
_SHAPE = re.compile(rb"(\d+\.\d+|\d{4}-\d\d-\d\dT.*|0x.*)|#?(?=.*\d)[\w-]{6,}")
_CODE = re.compile(r"\w\(| = |\A(?:  |\t|(?:import|from|return|class|def|#) )|[;{]$")


class Appraisal:
    """Works out the worth of the pieces that it is shown."""

    def __init__(self, focus: Iterable[tuple[str, int]]) -> None:
        """`focus` has the texts that say what the work is about, each with its age in exchanges."""
        self._lines: defaultdict[bytes, float] = defaultdict(float)
        self._values: defaultdict[bytes, float] = defaultdict(float)
        self._focus: dict[bytes, float] = {}
        for text, age in focus:
            for word in set(_encoded(text).translate(_WORDS).split()):
                if len(word) >= SHORTEST_WORD:
                    self._focus[word] = max(self._focus.get(word, 0), 1 / (1 + age))
        self._focus_words = frozenset(self._focus)
        self._texts: list[tuple[Sequence[Piece], list[frozenset[bytes]], float]] = []

    def add(self, slot: Slot, pieces: Sequence[Piece], age: int) -> None:
        freshness = OUTDATED if slot.outdated else 1.0
        recency = freshness * (1 + age) ** -TEXT_DECAY
        is_output = slot.source in ("result", "output")
        values: set[bytes] = set()
        shared = []
        pieces = [piece for piece in pieces if not piece.hollow] or pieces
        for piece in pieces:
            body = piece.text[margin.end() :] if (margin := MARGIN.match(piece.text)) else piece.text
            encoded = _encoded(piece.text if margin and "." in margin[0] else body)
            shared.append(self._focus_words.intersection(encoded.translate(_WORDS).split()))
            values |= (found := _values(encoded))
            # The space keeps a line apart from a value with the same text. Sorting makes sums repeatable.
            piece.terms = (line := b" " + _encoded(body.strip()), *sorted(found))
            worth = recency * piece.cost * (CODE if _CODE.search(body, 0, 80) else PROSE)[slot.source]
            piece.worth = REPEATED * worth
            self._lines[line] += worth + (ERROR * recency if is_output and ERROR_SIGN.search(body) else 0)
        pieces[0].worth += EDGE * recency
        pieces[-1].worth += EDGE * recency
        each = VALUE[slot.source] * freshness * (1 + age) ** -VALUE_DECAY / math.sqrt(1 + len(values))
        for value in values:
            self._values[value] += each
        self._texts.append((pieces, shared, freshness))

    def finish(self) -> dict[bytes, float]:
        """Settles each piece's relevance, which depends on how rare its words are, and gives each term's worth."""
        spread = Counter(chain.from_iterable(words for _, shared, _ in self._texts for words in shared))
        rarity = {word: self._focus[word] / count for word, count in spread.items()}
        for pieces, shared, freshness in self._texts:
            matches = [math.fsum(map(rarity.__getitem__, words)) for words in shared]
            around = 1 + AROUND * math.log1p(sum(matches) / math.sqrt(len(matches)))
            for piece, match in zip(pieces, matches, strict=True):
                piece.worth += FOCUS * freshness * match
                piece.relevance = around * (1 + NEAR * match)
        for value in self._values:
            if shape := _SHAPE.fullmatch(value):
                self._values[value] *= MEASUREMENT if shape[1] else IDENTIFIER
        return {**self._lines, **self._values}


def terms_of(text: str) -> set[bytes]:
    """The terms of a text that stays whole, which no other piece needs to be kept for."""
    encoded = _encoded(text)
    return _values(encoded) | {b" " + line.strip() for line in encoded.splitlines()}


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _values(encoded: bytes) -> set[bytes]:
    if b'":' in encoded:
        encoded = _FIELD_NAMES.sub(b" ", encoded)
    words = set(filterfalse(bytes.isalpha, encoded.replace(b"\\n", b" ").translate(_VALUES).split()))
    found = {
        value
        for word in words
        if SHORTEST_WORD <= len(value := word.strip(b"./-")) <= LONGEST_VALUE and _VALUE_SIGN.search(value)
    }
    # In data, a booking code may happen to have no digit.
    return found.union(_CAPITALS.findall(encoded)) if b'"' in encoded else found
