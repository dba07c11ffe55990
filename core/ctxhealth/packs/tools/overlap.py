"""Finding tools that a model could take for one another."""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from ctxhealth.model.step import Tool
from ctxhealth.text.actions import words_of
from ctxhealth.text.relevance_terms import Terms

# The cosine from which two definitions say nearly the same.
ALIKE = 0.8
# Two definitions that alike share one of their heaviest terms, so only such pairs are compared.
_KEY_TERMS = 4
# `get_user` and `delete_user` may differ in one word alone, but no model confuses them.
_OPERATIONS = (
    "get list read fetch retrieve search find",
    "create add insert post",
    "update edit set put patch",
    "delete remove",
)


def overlapping(tools: Sequence[Tool]) -> list[list[int]]:
    """Groups of indexes, in which each tool's name and description resemble those of the first."""
    vectors = _vectors(tools)
    operations = [_operation(tool) for tool in tools]
    leaders: dict[str, list[int]] = defaultdict(list)
    groups: dict[int, list[int]] = {}
    for at, vector in enumerate(vectors):
        keys = heapq.nlargest(_KEY_TERMS, vector, key=vector.__getitem__)
        candidates = sorted({other for key in keys for other in leaders[key]})
        candidates = [other for other in candidates if len({operations[at], operations[other]} - {None}) < 2]
        leader = next((other for other in candidates if _cosine(vector, vectors[other]) >= ALIKE), at)
        groups.setdefault(leader, []).append(at)
        if leader == at:
            for key in keys:
                leaders[key].append(at)
    return [group for group in groups.values() if len(group) > 1]


def _operation(tool: Tool) -> str | None:
    return next((verbs for word in words_of(tool.name) for verbs in _OPERATIONS if word in verbs.split()), None)


def _vectors(tools: Sequence[Tool]) -> list[dict[str, float]]:
    terms = Terms()
    counts = [Counter(terms.of(f"{tool.name} {tool.description}")) for tool in tools]
    holders = Counter(term for each in counts for term in each)
    vectors = []
    for each in counts:
        weights = {term: times * (1 + math.log(len(tools) / holders[term])) for term, times in each.items()}
        length = math.hypot(*weights.values())
        vectors.append({term: weight / length for term, weight in weights.items()})
    return vectors


def _cosine(one: dict[str, float], other: dict[str, float]) -> float:
    return sum(weight * other.get(term, 0.0) for term, weight in one.items())
