"""What is wrong with a compiled pack, and what that costs its score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ctxhealth.model.finding import Finding, Severity
from ctxhealth.packs.decisions import Decision
from ctxhealth.packs.items import Trust
from ctxhealth.packs.rendering import body_of
from ctxhealth.sessions.health import FULL_HEALTH, POINTS, Deduction
from ctxhealth.text.orders.search import find_orders
from ctxhealth.text.quoting import counted, quote

# The top quarter of the scale: what a user ranks there, they expect to be sent.
HIGH_PRIORITY = 75
# Enough names to start looking; the decisions have the rest.
NAMED = 5
EMPTY = "empty_pack"


def deductions(findings: Iterable[Finding]) -> list[Deduction]:
    """Each kind counts once, at its worst, so that the score does not fall with the size of the pack."""
    worst: dict[str, Finding] = {}
    for finding in sorted(findings, key=_points, reverse=True):
        worst.setdefault(finding.kind, finding)
    remaining, taken = FULL_HEALTH, []
    for finding in worst.values():
        if points := min(_points(finding), remaining):
            taken.append(Deduction(points, finding))
            remaining -= points
    return taken


def _points(finding: Finding) -> int:
    return FULL_HEALTH if finding.kind == EMPTY else POINTS[finding.severity]


def examine(decisions: Sequence[Decision], places: Mapping[str, int]) -> Iterator[Finding]:
    """The policy's findings, each at its item's message, and then those about the pack as a whole."""
    for decision in decisions:
        for finding in decision.findings:
            # What is not sent is not exposed.
            if decision.status != "excluded" or not finding.kind.endswith("_exposed"):
                yield replace(finding, message_index=places.get(decision.item.name))
    sent = [each for each in decisions if each.status != "excluded"]
    if not sent:
        advice = "Add items, or see the decisions for why each was excluded."
        yield Finding(kind=EMPTY, severity=Severity.CRITICAL, step=0, summary="no item is sent", advice=advice)
    left_out = [each for each in decisions if each.status == "excluded"]
    shortened = [each for each in sent if each.status != "included"]
    checks = (
        (
            "injection",
            Severity.CRITICAL,
            [each for each in sent if each.item.trust_level is Trust.UNTRUSTED and _gives_orders(each)],
            "from an untrusted source, with orders for the model",
            "Read the item, and remove it or forbid its source.",
        ),
        (
            "priority_excluded",
            Severity.WARNING,
            [each for each in left_out if each.ground == "budget" and each.item.priority >= HIGH_PRIORITY],
            f"of priority {HIGH_PRIORITY} or more did not fit",
            "Raise the budget, or allow the item to be shortened.",
        ),
        (
            "required_shortened",
            Severity.WARNING,
            [each for each in shortened if each.item.required and not each.item.messages],
            "required, but not sent whole",
            "Raise the budget, or check that what was cut does not matter.",
        ),
        (
            "load_failed",
            Severity.WARNING,
            [each for each in left_out if each.ground == "load_failed"],
            "could not be loaded",
            "See the item's reason, and correct or remove the reference.",
        ),
        (
            "duplicate_item",
            Severity.INFO,
            [each for each in left_out if each.ground == "duplicate"],
            "left out as the same as another",
            "Add the content once.",
        ),
    )
    for kind, severity, found, what, advice in checks:
        if found:
            names = ", ".join(quote(each.item.name, 60) for each in found[:NAMED])
            yield Finding(
                kind=kind,
                severity=severity,
                step=0,
                message_index=places.get(found[0].item.name),
                summary=f"{counted(len(found), 'item')} {what}",
                evidence=names + (f" and {len(found) - NAMED:,} more" if len(found) > NAMED else ""),
                advice=advice,
                episode=kind,
            )


def _gives_orders(decision: Decision) -> bool:
    texts = [each.verbatim for each in decision.item.messages or ()] or [body_of(decision.item)]
    return any(not order.quoted for text in texts for order in find_orders(text))
