"""What a detector reports."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

from ctxhealth.model.printing import printable
from ctxhealth.model.ranked import Ranked


class Severity(Ranked):
    """Equal to its lower-case name, and ordered info < warning < critical, against plain strings too."""

    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """One fault in a context.

    `summary` and `advice` quote no message, so they are stored in every capture mode; quotations go in `evidence`.
    `since_step` is where a fault began that took several steps to show.
    Findings with the same `episode` are one fault, raised again because it worsened. `anchors` are the keys of the
    messages that carry the fault: once none of them is in the context, the episode is cleared.
    """

    kind: str
    severity: Severity
    step: int
    since_step: int | None = None
    message_index: int | None = None
    summary: str
    evidence: str = ""
    advice: str = ""
    episode: str = field(default="", repr=False)
    anchors: tuple[str, ...] = field(default=(), repr=False, compare=False)
    session_id: str | None = None
    agent: str | None = None
    cleared_at_step: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "severity", Severity(self.severity))

    def to_dict(self) -> dict[str, Any]:
        data = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "anchors"}
        return data | {"severity": self.severity.value}

    @property
    def headline(self) -> str:
        return f"{self.severity} {self.kind} at step {self.step}: {self.summary}"

    def __str__(self) -> str:
        details = [*self.evidence.splitlines(), *([f"Next: {self.advice}"] if self.advice else [])]
        return printable("\n  ".join([self.headline, *details]))


@dataclass(frozen=True, slots=True)
class Cleared:
    """Says that an episode's fault is no longer in the context."""

    episode: str


def worst_per_episode(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each episode, the most severe, in the order in which the episodes began."""
    worst: dict[str, Finding] = {}
    for finding in findings:
        if finding.episode not in worst or finding.severity > worst[finding.episode].severity:
            worst[finding.episode] = finding
    return list(worst.values())
