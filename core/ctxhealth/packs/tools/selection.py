"""Choosing tools under a count and a budget."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ctxhealth.model.errors import BudgetError, InputError
from ctxhealth.text.quoting import counted, printable, quote

# With no limit to fill, a tool is kept if it is at least this relevant, the best one being 1.
RELEVANT = 0.4


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolDecision:
    """Whether a tool is selected, and why. `index` is its place in the list given."""

    name: str
    index: int
    relevance: float
    tokens: int
    selected: bool
    reason: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class ToolSelection:
    """`tools` are the objects that were given, the most relevant first. `decisions` has one for every tool."""

    tools: list[Any] = field(repr=False)
    decisions: tuple[ToolDecision, ...] = field(repr=False)
    names: list[str]
    tokens: int
    total_tokens: int
    tokenizer: str

    def to_dict(self) -> dict[str, Any]:
        totals = {"tokens": self.tokens, "total_tokens": self.total_tokens, "tokenizer": self.tokenizer}
        return {"names": list(self.names), **totals, "decisions": [each.to_dict() for each in self.decisions]}

    def __str__(self) -> str:
        share = f"{self.tokens:,} of {counted(self.total_tokens, 'token')} ({self.tokenizer})"
        rows = [
            f"  {each.relevance:.2f} {each.tokens:>6,}  {quote(each.name)}: {each.reason}"
            for each in self.decisions
            if each.selected
        ]
        return printable(
            "\n".join([f"Selected {len(self.names):,} of {counted(len(self.decisions), 'tool')}, {share}", *rows])
        )


def decide(
    names: Sequence[str],
    sizes: Sequence[int],
    scores: Sequence[float],
    *,
    limit: int | None,
    max_tokens: int | None,
    required: Collection[str],
) -> tuple[ToolDecision, ...]:
    """Required tools, then each of the others that still fits, by relevance. Ties keep the order given."""
    order = sorted(range(len(names)), key=lambda at: -scores[at])
    taken = {names[at]: at for at in reversed(order) if names[at] in required}
    spent = sum(sizes[at] for at in taken.values())
    if limit is not None and len(taken) > limit:
        raise InputError(f"{limit} is too few for {counted(len(taken), 'required tool')}", "limit")
    if max_tokens is not None and spent > max_tokens:
        raise BudgetError(spent, max_tokens, {name: sizes[at] for name, at in taken.items()})

    least = RELEVANT if limit is None and max_tokens is None and any(scores) else 0.0
    decisions = []
    for at in order:
        name, size, score = names[at], sizes[at], scores[at]
        if name in taken:
            # Providers refuse a request in which two tools share a name.
            reason = "required" if taken[name] == at else "a selected tool has the same name"
        elif score < least:
            reason = "not relevant"
        elif limit is not None and len(taken) >= limit:
            reason = f"beyond the limit of {limit:,}"
        elif max_tokens is not None and spent + size > max_tokens:
            reason = f"needs {counted(size, 'token')}, with {max_tokens - spent:,} left"
        else:
            taken[name], spent = at, spent + size
            reason = "relevant" if score else "no match, but there is room"
        selected = taken.get(name) == at
        decisions.append(
            ToolDecision(name=name, index=at, relevance=score, tokens=size, selected=selected, reason=reason)
        )
    return tuple(decisions)
