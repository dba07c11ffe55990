"""A session's state at one moment."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ctxhealth.handover.atoms import KINDS, Atom
from ctxhealth.text.quoting import counted, printable


@dataclass(frozen=True, slots=True, kw_only=True)
class ContextSummary:
    """`atoms` are the live ones. `tokens` estimates all the session's messages and the package it began with."""

    session_id: str
    ancestors: tuple[str, ...]
    messages: int
    tokens: int
    max_tokens: int
    is_filling: bool
    atoms: tuple[Atom, ...] = field(repr=False)

    @property
    def counts(self) -> dict[str, int]:
        """Live atoms by kind."""
        found = Counter(atom.kind for atom in self.atoms)
        return {kind: found[kind] for kind in KINDS}

    def to_dict(self) -> dict[str, Any]:
        names = ("session_id", "messages", "tokens", "max_tokens", "is_filling", "counts")
        lists = {"ancestors": list(self.ancestors), "atoms": [atom.to_dict() for atom in self.atoms]}
        return {name: getattr(self, name) for name in names} | lists

    def __str__(self) -> str:
        size = f"about {self.tokens:,} of {self.max_tokens:,} tokens ({self.tokens / self.max_tokens:.0%})"
        lines = [
            f"Session {self.session_id}: {counted(self.messages, 'message')}, {size}."
            + " It is time to hand over." * self.is_filling,
            "Live atoms: " + (", ".join(f"{kind} {n:,}" for kind, n in self.counts.items() if n) or "none"),
            *(f"  {atom.id}  {atom}" for atom in self.atoms if atom.pinned or atom.kind not in ("entity", "fact")),
        ]
        return printable("\n".join(lines))
