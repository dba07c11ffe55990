"""The page of a compiled pack, or of its bill of materials. It shows no item's content."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ctxhealth.model.finding import Finding, Severity
from ctxhealth.packs.bom import BillOfMaterials
from ctxhealth.packs.caching import CachePlan
from ctxhealth.packs.compiled import CompiledPack
from ctxhealth.packs.items import Sensitivity, Trust
from ctxhealth.packs.materials import Material, tally
from ctxhealth.text.prices import dollars
from ctxhealth.text.quoting import counted
from ctxhealth_report.pages.page import UNKNOWN, Figure, Page, Verdict, percent, verdict_on, words

# Neighbours that are thinner than this share of the request are drawn as one.
_THINNEST = 0.004
_LAYER_OF_ROLE = {"system": "system", "user": "user", "history": "assistant"}


class Block(NamedTuple):
    """A stretch of the window map."""

    name: str
    layer: str
    tokens: int
    is_untrusted: bool = False


def pack_page(pack: CompiledPack | BillOfMaterials, *, title: str | None) -> Page:
    """A bill has only the kinds of its findings, and no cache plan."""
    if isinstance(pack, CompiledPack):
        bill, planned = pack.bom(), pack.cache_plan()
        plan: CachePlan | None = planned
        findings = sorted([*pack.findings, *planned.findings], key=lambda each: -each.severity.rank)
        # The bill's names are fit to show, and it lists the items that are sent in the same order.
        names = {pack.places[old.item.name]: new.name for old, new in zip(pack.included, bill.included, strict=True)}
        points = {id(each.finding): each.points for each in pack.breakdown}
    else:
        bill, plan, names, points = pack, None, {}, {}
        advice = "A bill keeps no details. Open the spec or the compiled pack."
        findings = [
            Finding(kind=kind, severity=severity, step=0, summary="Found when the pack was compiled.", advice=advice)
            for kind, severity in sorted(pack.findings.items(), key=lambda each: -each[1].rank)
        ]
    trust = Counter[str]()
    for item in bill.included:
        trust[item.trust_level.value] += item.tokens
    return Page(
        kind="pack",
        title=title or bill.name or "Pack",
        facts=[bill.model, f"tokenizer: {bill.tokenizer}", bill.task and f"Task: {bill.task}"],
        verdict=_verdict(bill, findings, names, "Not recorded" if pack is bill else "The pack as a whole"),
        health_score=bill.health_score,
        figures=list(_figures(bill, plan)),
        body={
            "bill": bill,
            "plan": plan,
            "blocks": list(_blocks(bill, plan)),
            "free": max(bill.token_budget - bill.reserved_output_tokens - bill.tokens, 0),
            "findings": [(each, points.get(id(each))) for each in findings],
            "trust": [(each.value, trust[each.value]) for each in reversed(Trust) if trust[each.value]],
            "exposures": [(item.name, said) for item in bill.included if (said := ", ".join(_exposures(item)))],
            "layers": _LAYER_OF_ROLE,
        },
    )


def _verdict(bill: BillOfMaterials, findings: Sequence[Finding], names: dict[int, str], unplaced: str) -> Verdict:
    faults = [each for each in findings if each.severity > Severity.INFO]
    if not faults:
        what = f"{counted(len(bill.included), 'item')} sent and {len(bill.excluded):,} left out, with no warning."
        return Verdict("ok", "No fault found", what, "Nowhere", "Nothing to do.")
    worst = faults[0]
    item = None if worst.message_index is None else names.get(worst.message_index)
    verdict = verdict_on(worst, item or worst.evidence.partition("\n")[0] or unplaced)
    others = f"{counted(len(faults) - 1, 'other fault')} below." * (len(faults) > 1)
    return verdict._replace(detail=others)


def _figures(bill: BillOfMaterials, plan: CachePlan | None) -> Iterator[Figure]:
    room = bill.token_budget - bill.reserved_output_tokens
    yield Figure("Budget used", percent(bill.tokens, room), f"{bill.tokens:,} of {room:,}")
    shortened = sum(each.status != "included" for each in bill.included)
    yield Figure("Items sent", f"{len(bill.included):,}", f"{shortened:,} shortened" if shortened else "all whole")
    grounds = Counter(words(each.ground).lower() for each in bill.excluded).most_common()
    yield Figure("Left out", f"{len(bill.excluded):,}", ", ".join(f"{count:,} {ground}" for ground, count in grounds))
    if plan:
        note = f"{plan.prefix_tokens:,} tokens" + ("" if plan.is_cacheable else ", too few to cache")
        yield Figure("Stable prefix", percent(plan.prefix_tokens, plan.tokens), note)
        yield Figure("Cache saves", UNKNOWN if plan.saving_usd is None else dollars(plan.saving_usd), "each call")


def _blocks(bill: BillOfMaterials, plan: CachePlan | None) -> Iterator[Block]:
    stable = bill.included[: len(plan.items)] if plan else ()
    tools = plan.prefix_tokens - sum(each.tokens for each in stable) if plan else 0
    if tools:
        yield Block(counted(len(bill.tools), "tool"), "tools", tools)
    least = bill.tokens * _THINNEST
    for (role, is_thin), group in groupby(bill.included, lambda each: (each.role, each.tokens < least)):
        items = list(group)
        if is_thin and len(items) > 1:
            yield Block(counted(len(items), "small item"), _LAYER_OF_ROLE[role], sum(each.tokens for each in items))
        else:
            for each in items:
                yield Block(each.name, _LAYER_OF_ROLE[role], each.tokens, each.trust_level is Trust.UNTRUSTED)
    if (rest := bill.tokens - tools - sum(each.tokens for each in bill.included)) > 0:
        yield Block("task and framing" if plan or not bill.tools else "tools, task and framing", "unseen", rest)


def _exposures(item: Material) -> Iterator[str]:
    if item.secrets:
        yield f"sends secrets ({tally(item.secrets)})"
    if item.personal:
        yield f"sends personal data ({tally(item.personal)})"
    if item.trust_level is Trust.UNTRUSTED:
        yield "comes from an untrusted source"
    if item.sensitivity > Sensitivity.INTERNAL:
        yield f"is marked {item.sensitivity}"
