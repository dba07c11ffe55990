"""A text, indexed so as to answer whether it still says something."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, islice, pairwise

from ctxhealth.text.atoms import matching
from ctxhealth.text.atoms.extraction import LONGEST_SENTENCE, extract_atoms, joined
from ctxhealth.text.atoms.lexicon import VERBS
from ctxhealth.text.atoms.meaning import Meaning, read
from ctxhealth.text.atoms.splitting import Unit, units
from ctxhealth.text.atoms.tokens import Mark, Token, is_literal, tokenize

# Only the sentences that share most with a clause are read closely; this bounds the cost of a question.
_CANDIDATES = 40
# A sentence with less of a clause than this cannot state it, even together with its neighbour.
_CANDIDATE_SHARE = 0.3
# A longer text is no clause; `covers` is the question to ask about it.
_LONGEST_PARAGRAPH = 4000
# The gist of a text hangs on its identifiers and names; a long word is more often a rare one than a short word is.
_LITERAL_WEIGHT, _NAME_WEIGHT, _RARE_WEIGHT, _LIGHT_WEIGHT = 3.0, 2.0, 1.5, 0.3
_RARE_LENGTH = 7

_UNSPACED = "\u0e00-\u0e7f\u3000-\u9fff\uff00-\uffef"
_SPACE_IN_UNSPACED_SCRIPT = re.compile(f" (?:(?<=[{_UNSPACED}] )|(?=[{_UNSPACED}]))")
_WORD_EDGE = re.compile(f"[^\\W{_UNSPACED}]{{2}}|\\d[.,]\\d")
_REFERS_BACK = re.compile(r"\b(?:it|its|them|they|this|that|these|those|there|so|one)\b", re.I)
_REVERSING = frozenset({Mark.NOT, Mark.NO, Mark.BAN, Mark.WAIVE})


class Passage:
    """Indexes `text` on first use; later questions cost little, however long it is."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._meanings: dict[str, Meaning] = {}

    def states(self, clause: str) -> bool:
        """Whether the text says `clause`, word for word or in a paraphrase of the same polarity and numbers."""
        wanted = _flatten(clause).strip(" .!;,。")
        if not wanted or not self._units:
            return False
        if self._contains(wanted):
            return True
        if len(clause) > _LONGEST_PARAGRAPH:
            return False
        parts = [joined(unit.lead_in, clause[unit.start : unit.end]) for unit in units(clause) if not unit.is_heading]
        if len(parts) > 1:
            return all(self._contains(_flatten(part)) or self._paraphrases(part) for part in dict.fromkeys(parts))
        return self._paraphrases(parts[0] if parts else clause)

    def covers(self, text: str) -> float:
        """The weighted share of the content of `text` that is present anywhere; 1 if it has no content."""
        weights: dict[str, float] = {}
        for sentence in dict.fromkeys(text[unit.start : unit.end] for unit in units(text)):
            for token in dict.fromkeys(tokenize(sentence)):
                if token.key and not isinstance(token.key, Mark):
                    weights[token.key] = max(weights.get(token.key, 0), _gist_weight(token))
        if not weights or _flatten(text) in self._flat[0]:
            return 1.0
        return sum(weight for key, weight in weights.items() if key in self._index) / sum(weights.values())

    @cached_property
    def _units(self) -> list[Unit]:
        return list(units(self._text))

    @cached_property
    def _flat(self) -> tuple[str, list[int]]:
        """The text without case or layout, and the place in it at which each sentence starts."""
        cuts = [0, *(unit.start for unit in self._units[1:]), len(self._text)]
        pieces = [_flatten(self._text[start:end] + "|")[:-1] for start, end in pairwise(cuts)]
        return "".join(pieces), [0, *accumulate(map(len, pieces[:-1]))]

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        seen: set[tuple[str, str]] = set()
        for number, unit in enumerate(self._units):
            sentence = self._text[unit.start : unit.end]
            if (unit.lead_in, sentence) not in seen:
                seen.add((unit.lead_in, sentence))
                for key in {token.key for token in tokenize(sentence)}:
                    index.setdefault(key, []).append(number)
        return index

    def _sentence(self, number: int) -> str:
        unit = self._units[number]
        return joined(unit.lead_in, self._text[unit.start : unit.end])

    def _contains(self, wanted: str) -> bool:
        """Verbatim containment, except where the words around reverse it, as "never" does to "use tabs"."""
        flat, starts = self._flat
        for start in islice(_occurrences(flat, wanted), _CANDIDATES):
            number = bisect_right(starts, start) - 1
            before = flat[max(starts[number], start - 60) : start]
            context = self._units[number].lead_in + " " + re.split(r"[,;.]", before)[-1]
            if not _reverses(context) or _reverses(wanted[:LONGEST_SENTENCE]):
                return True
        return False

    def _paraphrases(self, clause: str) -> bool:
        if len(clause) > LONGEST_SENTENCE:
            return False
        rules = [atom.text for atom in extract_atoms(clause) if atom.kind == "constraint"]
        if len(rules) > 1 and all(self._has(rule, as_order=True) for rule in rules):
            return True
        return len(rules) <= 1 and self._has(clause, as_order=bool(rules))

    def _has(self, clause: str, *, as_order: bool) -> bool:
        rule = read(clause)
        return any(
            matching.keeps(self._meaning(wording), rule, as_order=as_order)
            for number in self._candidates(rule)
            for wording in self._wordings(number, rule)
        ) or self._says_in_same_words(clause, rule)

    def _says_in_same_words(self, clause: str, rule: Meaning) -> bool:
        """Whether taking some sentence apart gives this very clause, so that a text always states its own atoms."""
        wanted = _flatten(clause)
        return any(
            _flatten(atom.text) == wanted
            for number in self._candidates(rule)
            for atom in extract_atoms(self._with_context(number))
        )

    def _with_context(self, number: int) -> str:
        unit = self._units[number]
        lead_in = f"{unit.lead_in}:\n- " if unit.lead_in else ""
        previous = self._units[number - 1] if number else Unit(0, 0)
        return f"{self._text[previous.start : previous.end]}\n\n{lead_in}{self._text[unit.start : unit.end]}"

    def _candidates(self, rule: Meaning) -> list[int]:
        scores: Counter[int] = Counter()
        for key in rule.stances:
            for related in (key, *matching.relatives(key)):
                scores.update(self._index.get(related, ()))
        needed = _CANDIDATE_SHARE * len(rule.stances.keys() - matching.light_keys())
        forceful = self._forceful
        ranked = sorted((n for n in scores if scores[n] >= needed), key=lambda n: (-scores[n], n not in forceful, n))
        return ranked[:_CANDIDATES]

    @cached_property
    def _forceful(self) -> frozenset[int]:
        return frozenset(number for mark in (*_REVERSING, Mark.MUST, Mark.MAX) for number in self._index.get(mark, ()))

    def _wordings(self, number: int, rule: Meaning) -> Iterator[str]:
        sentence = self._sentence(number)
        if len(sentence) > LONGEST_SENTENCE:
            yield from self._excerpts(sentence, rule)
            return
        yield sentence
        if number + 1 < len(self._units):
            following = self._sentence(number + 1)
            if len(following) <= LONGEST_SENTENCE and _REFERS_BACK.search(following):
                yield f"{sentence}; {following}"

    def _excerpts(self, sentence: str, rule: Meaning) -> Iterator[str]:
        """Overlapping stretches of a run-on line that hold the rarest-looking word of the rule."""
        anchor = max(rule.stances, key=len).removesuffix("i")
        half = LONGEST_SENTENCE // 4
        for found in islice(re.finditer(re.escape(anchor), sentence, re.I), _CANDIDATES // 4):
            yield sentence[max(found.start() - half, 0) : found.end() + half]

    def _meaning(self, wording: str) -> Meaning:
        if wording not in self._meanings:
            self._meanings[wording] = read(wording)
        return self._meanings[wording]


def _flatten(text: str) -> str:
    flat = " ".join(text.casefold().replace("\u2019", "'").split())
    return flat if flat.isascii() else _SPACE_IN_UNSPACED_SCRIPT.sub("", flat)


def _occurrences(flat: str, wanted: str) -> Iterator[int]:
    """Where `wanted` stands as whole words, so that "$50" is not found in "$500"."""
    start = flat.find(wanted)
    while start >= 0:
        end = start + len(wanted)
        if not (start and _WORD_EDGE.match(flat, start - 1)) and not _WORD_EDGE.match(flat, end - 1):
            yield start
        start = flat.find(wanted, end)


def _reverses(text: str) -> bool:
    return any(token.key in _REVERSING for token in tokenize(text))


def _gist_weight(token: Token) -> float:
    if is_literal(token.key):
        return _LITERAL_WEIGHT
    if token.is_name:
        return _NAME_WEIGHT
    if token.key in matching.light_keys():
        return _LIGHT_WEIGHT
    return _RARE_WEIGHT if len(token.word) >= _RARE_LENGTH and token.word not in VERBS else 1.0
