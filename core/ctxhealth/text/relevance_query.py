"""What a query asks for: its terms with their weights and near equivalents, and its clauses."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from ctxhealth.text.relevance_terms import Terms

# For the words that frame any request, and for short numbers, which are mostly amounts and dates.
MINOR_WEIGHT = 0.3
_FRAMING = "help tell give need want like know try able wish going look"
_SHORT_NUMBER = 4
# Stems that agree this far are mostly one word: misspelt, derived, or in a sister language.
_SHARED_START = 5
# People ask with one of these, and programmers name things with another.
_EQUIVALENTS = (
    "create make generate build produce add",
    "write save store",
    "search find look query lookup",
    "get fetch retrieve read show view",
    "delete remove erase",
    "update edit change modify set",
    "run execute",
    "book reserve",
    "buy purchase order",
    "image picture photo",
    "folder directory",
)
# Each clause costs an embedding, and a pass over all the texts.
MAX_CLAUSES = 8
_CLAUSE_END = re.compile(r"[.!?;,]\s|\s(?:and|then)\s|[\n\u3002\uff0c\uff1b]")


class Wanted(NamedTuple):
    term: str
    weight: float
    near: frozenset[str]


class Vocabulary:
    """The terms that some texts hold, among which a query's terms have their near equivalents."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._by_start: dict[str, set[str]] = {}
        for term in terms:
            if len(term) >= _SHARED_START and term.isalpha():
                self._by_start.setdefault(term[:_SHARED_START], set()).add(term)

    def wanted_by(self, query: str) -> list[Wanted]:
        framing, equivalents = _tables()
        wanted = []
        for term in dict.fromkeys(Terms().of(query)):
            is_minor = term in framing or (term.isdigit() and len(term) <= _SHORT_NUMBER)
            near = equivalents.get(term, frozenset()).union(self._by_start.get(term[:_SHARED_START], ()))
            wanted.append(Wanted(term, MINOR_WEIGHT if is_minor else 1.0, near - {term}))
        return wanted


def clauses_of(query: str) -> list[str]:
    """The steps of a request that has several; none if it has one."""
    clauses = [clause.strip() for clause in _CLAUSE_END.split(query) if len(clause.split()) > 1]
    return clauses[:MAX_CLAUSES] if len(clauses) > 1 else []


@functools.cache
def _tables() -> tuple[frozenset[str], dict[str, frozenset[str]]]:
    terms = Terms()
    groups = [frozenset(terms.of(line)) for line in _EQUIVALENTS]
    return frozenset(terms.of(_FRAMING)), {term: group for group in groups for term in group}
