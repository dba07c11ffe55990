"""How relevant each of many texts is to a query. Packs, memory, tools and handover all rank here."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from ctxhealth.text.embedding import MAX_CHARACTERS, Vector, as_embedder, cosines
from ctxhealth.text.relevance_query import Vocabulary, clauses_of
from ctxhealth.text.relevance_terms import Terms

# BM25's usual values: how soon repeats of a term stop counting, and how far length is held against a text.
SATURATION = 1.2
LENGTH_PENALTY = 0.75
# What a term counts for in each field of a `Document`.
FIELD_WEIGHTS = (2.0, 1.0, 0.5)
# What a near equivalent counts for, beside the term itself.
NEAR_WEIGHT = 0.5
# Words keep a large share, as a small model blurs names and identifiers.
MEANING_SHARE = 0.6
_IDENTIFIER_GAP = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")


class Document(NamedTuple):
    """A text in fields. A word counts double in the `title`, and half in the `details`."""

    title: str = ""
    body: str = ""
    details: str = ""


class Ranker:
    """BM25F over stems, blended with the similarity of embeddings if there is an embedder. Threads may share one.

    `embedder` is anything that `as_embedder` takes. It is first called by `scores`; if it fails, words alone decide.
    """

    def __init__(self, texts: Iterable[str | Document], *, embedder: object = None) -> None:
        self._embedder = as_embedder(embedder)
        self._documents = [Document(body=text) if isinstance(text, str) else text for text in texts]
        self._vectors: list[Vector] | None = None
        terms = Terms()
        self._fields = [
            _Field([terms.of(text) for text in column], weight)
            for column, weight in zip(zip(*self._documents, strict=True), FIELD_WEIGHTS, strict=False)
            if any(column)
        ]
        self._vocabulary = Vocabulary(chain.from_iterable(terms.values()))

    def scores(self, query: str) -> list[float]:
        """One for each text, in 0..1. The best match has 1, unless nothing matches."""
        by_words = _scaled(self._by_words(query))
        by_meaning = self._by_meaning(query)
        if by_meaning is None:
            return by_words
        pairs = zip(_scaled(by_meaning), by_words, strict=True)
        return _scaled([MEANING_SHARE * meaning + (1 - MEANING_SHARE) * words for meaning, words in pairs])

    def _by_words(self, query: str) -> list[float]:
        wanted = self._vocabulary.wanted_by(query)
        holders = self._holders({term for each in wanted for term in (each.term, *each.near)})
        totals = [0.0] * len(self._documents)
        for term, weight, near in wanted:
            best: dict[int, float] = {}
            for form in (term, *near):
                # An equivalent is taken for no rarer than the term itself, and so never beats it.
                count = max(len(holders[form]), len(holders[term]))
                rarity = math.log(1 + (len(totals) - count + 0.5) / (count + 0.5))
                worth = weight * rarity * (1 if form == term else NEAR_WEIGHT)
                for at, frequency in holders[form].items():
                    best[at] = max(best.get(at, 0.0), worth * frequency / (frequency + SATURATION))
            for at, score in best.items():
                totals[at] += score
        return totals

    def _holders(self, terms: set[str]) -> dict[str, dict[int, float]]:
        """For each term, the texts that hold it and how often. An index would cost more than a pack's one query."""
        holders: dict[str, dict[int, float]] = {term: {} for term in terms}
        for field in self._fields:
            for at, held in enumerate(field.terms):
                for term in filter(terms.__contains__, held):
                    holders[term][at] = holders[term].get(at, 0.0) + field.scales[at]
        return holders

    def _by_meaning(self, query: str) -> list[float] | None:
        if self._embedder is None or not self._documents or not query.strip():
            return None
        if self._vectors is None:
            self._vectors = self._embedder([_prose(each) for each in self._documents])
        if self._vectors is None or (asked := self._embedder([query, *clauses_of(query)])) is None:
            return None
        # One vector blurs a request of several steps, so the step that a text suits best counts as much as the whole.
        return [max(0.0, (row[0] + max(row)) / 2) for row in cosines(self._vectors, asked)]


class _Field:
    def __init__(self, terms: list[tuple[str, ...]], weight: float) -> None:
        lengths = list(map(len, terms))
        usual = sum(lengths) / max(1, sum(map(bool, lengths))) or 1
        self.terms = terms
        self.scales = [weight / (1 - LENGTH_PENALTY + LENGTH_PENALTY * length / usual) for length in lengths]


def _prose(document: Document) -> str:
    title = _IDENTIFIER_GAP.sub(" ", document.title)
    return f"{title}{'. ' if title else ''}{document.body[:MAX_CHARACTERS]} {document.details[:MAX_CHARACTERS]}"


def _scaled(scores: list[float]) -> list[float]:
    """Rounded, so that the last bit of a logarithm, which differs between machines, decides no order."""
    best = max(scores, default=0.0)
    return [round(score / best, 6) for score in scores] if best > 0 else scores
