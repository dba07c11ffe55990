"""How far one set of live atoms is from another."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ctxhealth.handover.atoms import Atom
from ctxhealth.text.atoms import lifts
from ctxhealth.text.embedding import Embedder, cosines
from ctxhealth.text.quoting import counted, printable, quote

# One tool result gives dozens of facts, which must not drown a lost rule.
WEIGHTS = {"constraint": 8.0, "decision": 8.0, "task": 4.0, "question": 2.0, "entity": 1.0, "fact": 1.0}
# The share of its weight that an absent atom keeps, without which the divergence would be infinite.
SMOOTHING = 0.01
# Each changed atom is compared with each on the other side, so only the weightiest of them are embedded.
MAX_EMBEDDED = 300
_SHOWN = 10
# Where nothing is left of the first state.
_GREATEST_KL = (1 - 2 * SMOOTHING) * math.log((1 - SMOOTHING) / SMOOTHING)


@dataclass(frozen=True, slots=True, kw_only=True)
class Drift:
    """`composite` runs from 0, for the same atoms, to 1. `jaccard` and `semantic` are distances on that scale.

    `kl_divergence` is in nats. `semantic` is None without a working embedder.
    """

    composite: float
    kl_divergence: float
    jaccard: float
    semantic: float | None
    removed: tuple[Atom, ...] = field(repr=False)
    added: tuple[Atom, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("composite", "kl_divergence", "jaccard", "semantic")}
        return figures | {name: [atom.to_dict() for atom in getattr(self, name)] for name in ("removed", "added")}

    def __str__(self) -> str:
        parts = f"KL {self.kl_divergence:.2f}, Jaccard {self.jaccard:.2f}"
        parts += "" if self.semantic is None else f", semantic {self.semantic:.2f}"
        lines = [
            f"Drift {self.composite:.2f} ({parts}): {counted(len(self.removed), 'atom')} gone, {len(self.added):,} new"
        ]
        for mark, atoms in (("-", self.removed), ("+", self.added)):
            lines += [f"  {mark} {atom.kind}: {quote(atom.text)}" for atom in atoms[:_SHOWN]]
            lines += [f"  {mark} and {len(atoms) - _SHOWN:,} more"] * (len(atoms) > _SHOWN)
        return printable("\n".join(lines))


def drift_between(before: Iterable[Atom], after: Iterable[Atom], embedder: Embedder | None = None) -> Drift:
    """Atoms are the same if their kind and words are, whoever said them and in whichever session."""
    old, new = _live(before), _live(after)
    removed = sorted((atom for key, atom in old.items() if key not in new), key=_weight, reverse=True)
    added = sorted((atom for key, atom in new.items() if key not in old), key=_weight, reverse=True)
    either = old | new
    whole = sum(map(_weight, either.values())) or 1.0
    divergence = _divergence(*(sum(map(_weight, atoms)) for atoms in (old.values(), removed, added)))
    jaccard = (len(removed) + len(added)) / max(len(either), 1)
    unmatched = None if embedder is None else _unmatched_weight(removed, added, embedder)
    semantic = None if unmatched is None else unmatched / whole
    parts = [min(divergence / _GREATEST_KL, 1.0), jaccard, *(() if semantic is None else (semantic,))]
    return Drift(
        composite=sum(parts) / len(parts),
        kl_divergence=divergence,
        jaccard=jaccard,
        semantic=semantic,
        removed=tuple(removed),
        added=tuple(added),
    )


def _live(atoms: Iterable[Atom]) -> dict[tuple[str, str], Atom]:
    return {(atom.kind, " ".join(atom.text.casefold().split())): atom for atom in atoms if atom.status == "live"}


def _weight(atom: Atom) -> float:
    return WEIGHTS[atom.kind]


def _divergence(before: float, removed: float, added: float) -> float:
    """KL(before || after), from the weights of the first state, of what left it and of what joined it.

    The outcomes are the first state's atoms and "anything else", which takes the weight of what went or came. Were
    the second state normalised over its own atoms instead, the divergence would fall back to 0 as the last ones went.
    """
    if not removed and not added:
        return 0.0
    if not before:
        return _GREATEST_KL
    held, lacked, whole = 1 - SMOOTHING, SMOOTHING, before + added
    over_atoms = held * (math.log(whole / before) + removed / before * math.log(held / lacked))
    rest = 1 - (held * (before - removed) + lacked * removed) / whole
    return max(over_atoms + lacked * math.log(lacked / rest), 0.0)


def _unmatched_weight(removed: Sequence[Atom], added: Sequence[Atom], embedder: Embedder) -> float | None:
    """The weight of what changed, less so far as the other side says it in other words."""
    weight = sum(map(_weight, [*removed, *added]))
    old, new = removed[:MAX_EMBEDDED], added[:MAX_EMBEDDED]
    if not old or not new:
        return weight
    if (vectors := embedder([atom.text for atom in (*old, *new)])) is None:
        return None
    rows = list(cosines(vectors[: len(old)], vectors[len(old) :]))
    for at, atom in enumerate(old):
        nearest = max(range(len(new)), key=rows[at].__getitem__)
        weight -= _weight(atom) * _likeness(atom, new[nearest], rows[at][nearest])
    for at, atom in enumerate(new):
        cosine, nearest = max((row[at], number) for number, row in enumerate(rows))
        weight -= _weight(atom) * _likeness(old[nearest], atom, cosine)
    return max(weight, 0.0)


def _likeness(old: Atom, new: Atom, cosine: float) -> float:
    """An embedder puts a rule close to its own reversal."""
    return 0.0 if lifts(new.text, old.text) else max(cosine, 0.0)
