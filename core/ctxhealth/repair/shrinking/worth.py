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
from itertools import chain, filterfalse, repeat
from typing import NamedTuple

from ctxhealth.repair.shrinking.pieces import Piece
from ctxhealth.repair.shrinking.slots import Slot, Source
from ctxhealth.repair.shrinking.text_outline import MARGIN, reports_error

# What a token is worth. Code has to be quoted exactly to be edited, while prose and logs are only read, and an agent
# returns most to the code that it wrote or singled out.
PROSE: Mapping[Source, float] = {"person": 30, "arguments": 3, "speech": 2, "result": 0.7, "output": 0.7, "media": 1}
CODE: Mapping[Source, float] = {"person": 8, "arguments": 20, "speech": 12, "result": 4, "output": 4, "media": 0}
# It falls with this power of the age in exchanges.
TEXT_DECAY = 0.9
# What a value is worth: more if somebody has picked it out than if a tool merely showed it.
VALUE_SAID, VALUE_SHOWN = 600.0, 400.0
# That falls with this power of its age, and of the number of values around it. A name in running text soon fades,
# whereas any record that was fetched may be the one to act on, however much later.
FADING_IN_TEXT, FADING_IN_DATA = 0.5, 0.08
# Beyond this many exchanges, values are not looked for one by one, and a token of data is worth about its share of one.
HORIZON = 100
OLD_DATA = 30.0
# Ids are passed on to other calls and prices are added up, while measurements and times are mostly read once.
IDENTIFIER, PRICE, MEASUREMENT = 2.0, 1.5, 0.5
# The share of its worth that a text has where another copy is kept, and where a later read has replaced it.
REPEATED = 0.05
OUTDATED = 0.1
# A line that comes up in several texts is one that the work keeps returning to: it counts more by their number, up
# to a limit. The lines within reach of it gain a share, since a passage is quoted as a whole.
MOST_ECHOES = 4
NEAR_ECHO, REACH = 0.15, 3
# A shorter line recurs by chance.
SHORTEST_ECHO = 16
# Naming a function speaks for its body: a line gains this power of its parent's lead in relevance.
INHERITED = 0.3
# What a line that reports an error adds, and the first and last lines, which say what a text is and how it ended.
ERROR = 600.0
EDGE = 12.0
# The turns whose words say what the agent is working on now, and the power of their age by which they count less.
FOCUS_TURNS = 3
FOCUS_DECAY = 0.3
# What such a word adds to the only piece that has it, and the factor that it adds to a line or a record. A matching
# line also speaks for the text around it, while a matching record does not speak for the others.
FOCUS = 10.0
# What it adds besides if it is an id or a name: the turn says which thing it means, but not what is known about it.
NAMED = 600.0
FOCUS_ON_LINE, FOCUS_ON_RECORD = 0.3, 4.0
SHORTEST_WORD = 4
# Anything longer is a blob, which no model copies.
LONGEST_VALUE = 200


def _spacing_all_but(kept: bytes) -> bytes:
    return bytes(byte if bytes([byte]).isalnum() or byte in kept else ord(" ") for byte in range(256))


# Splitting bytes is several times faster than a pattern, and every word of the history comes through here.
_WORDS = _spacing_all_but(b"_").lower()
# Scripts that put no space between words are matched by pairs of characters.
_UNSPACED = re.compile("(?=([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2}))")
_NOT_WORD = re.compile(r"\W+")
_VALUES = _spacing_all_but(b"_#./-")
_VALUE = re.compile(rb"(?=.{%d})(?!.{%d})[^\d_/]*[\d_/]" % (SHORTEST_WORD, LONGEST_VALUE))
# A field's name looks like a value, but comes with any record that is kept.
_FIELD_NAMES = re.compile(rb'"(?:\$columns":\[[^\]]{0,2000}|[A-Za-z_ .$]{1,60}":)')
_CAPITALS = re.compile(rb'"([A-Z]{6,12})"')
_SHAPE = re.compile(rb"(\d+\.\d\d)|(\d+\.\d+|\d{4}-\d\d-\d\dT.*|0x.*)|#?(?=.*\d)[\w-]{6,}")
_CODE = re.compile(r"\w\(| = |\A(?:  |\t|(?:import|from|return|class|def|#) )|[;{]$")
_CODE_SHOWS_IN = 80


class _Text(NamedTuple):
    pieces: Sequence[Piece]
    focus_words: list[frozenset[bytes]]
    freshness: float
    is_data: bool


class Appraisal:
    """Works out the worth of the pieces that it is shown."""

    def __init__(self, focus: Iterable[tuple[str, int]], question: str = "") -> None:
        """`focus` has the texts that say what the work is about, each with its age in exchanges."""
        self._lines: defaultdict[bytes, float] = defaultdict(float)
        self._values: defaultdict[bytes, float] = defaultdict(float)
        self._asked_for = frozenset(word for word in _words(question) if re.search(rb"\d", word))
        self._focus = dict.fromkeys(self._asked_for, 1.0)
        for text, age in (*focus, (question, 0)):
            for word in set(_words(text)):
                if len(word) >= SHORTEST_WORD:
                    self._focus[word] = max(self._focus.get(word, 0), (1 + age) ** -FOCUS_DECAY)
        self._focus_words = frozenset(self._focus)
        self._texts: list[_Text] = []
        self._echoes: Counter[bytes] = Counter()
        self._passages: list[Sequence[Piece]] = []

    def add(self, slot: Slot, pieces: Sequence[Piece], age: int) -> None:
        freshness = OUTDATED if slot.outdated else 1.0
        recency = freshness * (1 + age) ** -TEXT_DECAY
        is_output = slot.source in ("result", "output")
        is_data = slot.data is not None
        if age > HORIZON and slot.source != "person":
            self._skim(pieces, freshness * OLD_DATA if is_data else recency * PROSE[slot.source], recency)
            self._note_focus(pieces, freshness, is_data)
            return
        values: set[bytes] = set()
        lines: dict[bytes, float] = {}
        errors: set[bytes] = set()
        pieces = [piece for piece in pieces if not piece.hollow] or pieces
        for piece in pieces:
            body = piece.text[margin.end() :] if (margin := MARGIN.match(piece.text)) else piece.text
            encoded = _encoded(piece.text if margin and "." in margin[0] else body)
            values |= (found := _values(encoded))
            # The space keeps a line apart from a value with the same text. Sorting makes sums repeatable.
            piece.terms = (line := b" " + _encoded(body.strip()), *sorted(found))
            worth = recency * piece.cost * (CODE if _CODE.search(body, 0, _CODE_SHOWS_IN) else PROSE)[slot.source]
            piece.worth = REPEATED * worth
            lines[line] = worth
            if is_output and reports_error(body):
                errors.add(line)
        for line, worth in lines.items():
            self._lines[line] += worth
        if not is_data:
            self._echoes.update(line for line in lines if len(line) > SHORTEST_ECHO)
            self._passages.append(pieces)
        for line in errors:
            self._lines[line] += ERROR * recency / math.sqrt(len(errors))
        pieces[0].worth += EDGE * recency
        pieces[-1].worth += EDGE * recency
        fading = ((1 + age) * (1 + len(values))) ** -(FADING_IN_DATA if is_data else FADING_IN_TEXT)
        each = (VALUE_SHOWN if is_output else VALUE_SAID) * freshness * fading
        for value in values:
            self._values[value] += each
        self._note_focus(pieces, freshness, is_data)

    def _skim(self, pieces: Sequence[Piece], per_token: float, recency: float) -> None:
        for piece in pieces:
            piece.worth = per_token * piece.cost + ERROR * recency * reports_error(piece.text)

    def _note_focus(self, pieces: Sequence[Piece], freshness: float, is_data: bool) -> None:
        shared = [self._focus_words.intersection(_words(piece.text)) for piece in pieces]
        if any(shared):
            self._texts.append(_Text(pieces, shared, freshness, is_data))

    def finish(self, known: Iterable[bytes]) -> dict[bytes, float]:
        """Settles each piece's relevance and gives each term's worth. `known` are the terms that stay anyway."""
        spread = Counter(chain.from_iterable(words for text in self._texts for words in text.focus_words))
        rarity = {word: self._focus[word] / count for word, count in spread.items()}
        names = frozenset(word for word in rarity if _VALUE.match(word) and not _is_small_number(word))
        names |= self._asked_for
        for pieces, shared, freshness, is_data in self._texts:
            matches = [math.fsum(map(rarity.__getitem__, words)) for words in shared]
            around = 1 if is_data else 1 + math.log1p(sum(matches) / math.sqrt(len(matches)))
            for piece, match, words in zip(pieces, matches, shared, strict=True):
                # Its square, since a name that is everywhere singles out nothing.
                named = max([rarity[word] for word in words & names], default=0) ** 2 if match else 0
                piece.worth += freshness * (FOCUS * match + NAMED * named)
                piece.relevance = around * (1 + match * (FOCUS_ON_RECORD if is_data else FOCUS_ON_LINE))
                if not is_data and piece.parent is not None:
                    piece.relevance *= max(piece.parent.relevance / piece.relevance, 1) ** INHERITED
            if is_data and self._asked_for:
                self._favour_records(pieces, shared, rarity)
        self._weigh_echoes(known)
        for value in self._values:
            if shape := _SHAPE.fullmatch(value):
                self._values[value] *= PRICE if shape[1] else MEASUREMENT if shape[2] else IDENTIFIER
        return {**self._lines, **self._values}

    def _favour_records(
        self, pieces: Sequence[Piece], shared: Sequence[frozenset[bytes]], rarity: Mapping[bytes, float]
    ) -> None:
        """A question about a record is about its fields, which do not repeat its id."""
        asked: dict[Piece | None, float] = {}
        for piece, words in zip(pieces, shared, strict=True):
            inherited = asked.get(piece.parent, 0)
            asked[piece] = max([inherited, *(rarity[word] ** 2 for word in words & self._asked_for)])
            piece.worth += NAMED * inherited
            piece.relevance *= 1 + FOCUS_ON_RECORD * inherited

    def _weigh_echoes(self, known: Iterable[bytes]) -> None:
        self._echoes.update(self._echoes.keys() & known)
        echoed = {line for line, count in self._echoes.items() if count > 1}
        for line in echoed:
            self._lines[line] *= min(self._echoes[line], MOST_ECHOES)
        for pieces in self._passages:
            marks = [not echoed.isdisjoint(piece.terms) for piece in pieces]
            for place, piece in enumerate(pieces) if any(marks) else ():
                near = sum(marks[max(place - REACH, 0) : place + REACH + 1]) - marks[place]
                piece.relevance *= 1 + NEAR_ECHO * near


def terms_of(slot: Slot) -> set[bytes]:
    """The terms of a text that stays whole, which no other piece needs to be kept for."""
    text = slot.text.replace("\\n", "\n").replace('\\"', '"') if slot.source == "arguments" else slot.text
    lines = (line[margin.end() :] if (margin := MARGIN.match(line)) else line for line in text.splitlines())
    return _values(_encoded(slot.text)) | {b" " + _encoded(line.strip()) for line in lines}


def _is_small_number(word: bytes) -> bool:
    return word.isdigit() and len(word) <= SHORTEST_WORD


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _words(text: str) -> list[bytes]:
    if text.isascii():
        return text.encode().translate(_WORDS).split()
    return _encoded(" ".join([_NOT_WORD.sub(" ", text.casefold()), *_UNSPACED.findall(text)])).split()


def _values(encoded: bytes) -> set[bytes]:
    if b'":' in encoded:
        encoded = _FIELD_NAMES.sub(b" ", encoded)
    words = filterfalse(bytes.isalpha, encoded.replace(b"\\n", b" ").translate(_VALUES).split())
    found = set(filter(_VALUE.match, set(map(bytes.strip, words, repeat(b"./-")))))
    # In data, a booking code may happen to have no digit.
    return found.union(_CAPITALS.findall(encoded)) if b'"' in encoded else found
