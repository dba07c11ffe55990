"""The order in which atoms get room in a package."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ctxhealth.handover.atoms import Atom
from ctxhealth.text.relevance import Ranker

# With no task given, the latest statements say what the work is about.
_FOCUS = 8
# Older facts than these are not weighed for relevance, which bounds the cost of a package.
_WEIGHED = 2_000
_WORD = re.compile(r"[^\s=\[\]()\"]+")


def by_need(atoms: Sequence[Atom], task: str | None, *, system_first: bool) -> list[Atom]:
    """`atoms` are live, oldest first. Within a tier, the more relevant and then the later comes first."""
    worth = _worth(atoms, task)
    latest_first = atoms[::-1]
    return sorted(latest_first, key=lambda atom: (_tier(atom, system_first), -worth.get(atom.id, 0.0)))


def _tier(atom: Atom, system_first: bool) -> int:
    if atom.pinned:
        return 0
    if atom.kind == "entity":
        return 4 if atom.mentions else 6
    if atom.speaker == "tool":
        return 8
    if atom.speaker == "system":
        return 3 if system_first and atom.kind in ("constraint", "decision") else 9
    if atom.speaker == "assistant":
        return 3 if atom.kind in ("constraint", "decision") else 7
    return {"constraint": 1, "decision": 2}.get(atom.kind, 5)


def _worth(atoms: Sequence[Atom], task: str | None) -> dict[str, float]:
    """A fact is worth its relevance, and a value that of its best fact, and more for having few others beside it."""
    spoken = [atom for atom in atoms if not atom.is_data and atom.speaker != "system"]
    facts = [atom for atom in atoms if atom.speaker == "tool" and atom.kind == "fact"][-_WEIGHED:]
    query = task or " ".join(atom.text for atom in spoken[-_FOCUS:])
    weighed = [*facts, *(spoken[-_WEIGHED:] if task else ())]
    scores = Ranker([atom.text for atom in weighed]).scores(query) if weighed and query.strip() else []
    worth = {atom.id: score for atom, score in zip(weighed, scores, strict=False)}
    best: dict[str, float] = {}
    for fact in facts:
        for word in _WORD.findall(fact.text):
            best[word] = max(best.get(word, 0.0), worth.get(fact.id, 0.0))
    shown = [atom for atom in atoms if atom.kind == "entity" and not atom.mentions]
    crowds = Counter((atom.source, atom.about) for atom in shown)
    return worth | {atom.id: best.get(atom.text, 0.0) + crowds[atom.source, atom.about] ** -0.5 for atom in shown}
