"""The page of a diff of two bills of materials."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ctxhealth.packs.bom_diff import BomDiff
from ctxhealth.text.quoting import counted
from ctxhealth_report.pages.page import Figure, Page, Verdict, sentence

_NAMED = 3


class Movement(NamedTuple):
    """What became of one item. `tokens` is how much it grew, and None where the diff does not say."""

    change: str
    name: str
    tokens: int | None
    notes: list[str]


def diff_page(diff: BomDiff, *, title: str | None) -> Page:
    notes: defaultdict[str, list[str]] = defaultdict(list)
    growth = {each.name: each.after - each.before for each in diff.changed if each.field == "tokens"}
    for each in diff.changed:
        notes[each.name].append(str(each).removeprefix(f"{each.name}: "))
    movements = [
        *(Movement("added", each.name, each.tokens, [f"trust: {each.trust_level}"]) for each in diff.added),
        # An item that the later pack left out is described as it is there, where it takes no tokens.
        *(
            Movement("removed", each.name, -each.tokens, ["no longer in the pack"])
            if each.is_sent
            else Movement("removed", each.name, None, [each.reason])
            for each in diff.removed
        ),
        *(Movement("changed", name, growth.get(name, 0), said) for name, said in notes.items()),
    ]
    (tokens_before, tokens), (health_before, health) = diff.tokens, diff.health_score
    return Page(
        kind="diff",
        title=title or "Context changes",
        facts=["The items are sent in another order" if diff.reordered else None],
        verdict=_verdict(diff, len(movements)),
        health_score=health,
        figures=[
            Figure("Tokens", f"{tokens - tokens_before:+,}", f"{tokens_before:,} to {tokens:,}"),
            Figure("Health", f"{health - health_before:+}", f"{health_before} to {health}"),
            Figure("Added", f"{len(diff.added):,}"),
            Figure("Removed", f"{len(diff.removed):,}"),
            Figure("Changed", f"{len(notes):,}"),
        ],
        body={
            "diff": diff,
            "movements": movements,
            "widest": max((abs(each.tokens or 0) for each in movements), default=0),
        },
    )


def _verdict(diff: BomDiff, moved: int) -> Verdict:
    if not diff.has_changes:
        return Verdict("ok", "No change", "Both packs send the same.", "Nowhere", "Nothing to do.")
    if not diff.risks:
        what = f"{counted(moved, 'item')} changed, and no change raises the risk."
        return Verdict("ok", "Risk does not rise", what, "Nowhere", "Check that the changes below are intended.")
    first = diff.risks[0]
    names = list(dict.fromkeys(each.name or "the pack itself" for each in diff.risks))
    return Verdict(
        "warning",
        f"Risk rises for {counted(len(diff.risks), 'reason')}",
        f"{first.name} {first.summary}." if first.name else f"{sentence(first.summary)}.",
        ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED),
        "Review each rise below. Undo it, or accept it by committing the later bill.",
    )
