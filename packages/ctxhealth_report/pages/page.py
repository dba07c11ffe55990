"""What all pages have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ctxhealth.model.finding import Finding
from ctxhealth.text.masking import Known

Kind = Literal["session", "pack", "diff", "tools", "store"]
UNKNOWN = "unknown"


class Verdict(NamedTuple):
    """The first screen. `level` is a severity, `ok` or `unknown`; `step` is where a reader should look first."""

    level: str
    headline: str
    what: str
    where: str
    advice: str
    detail: str = ""
    step: int | None = None


class Figure(NamedTuple):
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Page:
    """`body` is for the template named after the `kind`. The `secrets` are masked in all that it shows."""

    kind: Kind
    title: str
    facts: Sequence[str | None]
    verdict: Verdict
    health_score: int | None = None
    figures: Sequence[Figure] = ()
    body: Mapping[str, Any] = field(default_factory=dict)
    secrets: Known = field(default_factory=Known)


def words(kind: str) -> str:
    """`lost_instruction` as "Lost instruction"."""
    return sentence(kind.replace("_", " "))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def percent(part: float, whole: float) -> str:
    share = part / whole if whole else 0
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def verdict_on(finding: Finding, where: str, *, step: int | None = None) -> Verdict:
    advice = finding.advice or finding.summary
    return Verdict(finding.severity.value, words(finding.kind), finding.summary, where, advice, step=step)
