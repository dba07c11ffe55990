"""The health score, and what follows from the findings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ctxhealth.model.finding import Finding, Severity, worst_per_episode
from ctxhealth.text.quoting import printable

FULL_HEALTH = 100
# One critical fault fails a session outright, as four warnings do. A fault that has left the context counts half.
POINTS = {Severity.INFO: 0, Severity.WARNING: 10, Severity.CRITICAL: 40}


@dataclass(frozen=True, slots=True)
class Deduction:
    """The points that one episode takes off the score."""

    points: int
    finding: Finding

    @property
    def kind(self) -> str:
        return self.finding.kind

    def to_dict(self) -> dict[str, Any]:
        finding = self.finding
        return {"points": self.points, "kind": finding.kind, "severity": finding.severity.value, "step": finding.step}

    def __str__(self) -> str:
        return printable(f"-{self.points} {self.finding.headline}")


class Health:
    """What a set of findings says about the context that they were found in."""

    findings: Sequence[Finding]

    def _observed(self) -> bool:
        """Whether there was anything to judge."""
        raise NotImplementedError

    @property
    def breakdown(self) -> list[Deduction]:
        """The deductions, most urgent first. They add up to 100 less the score, so the last may be cut short."""
        remaining = FULL_HEALTH
        deductions = []
        for finding in by_urgency(self.findings):
            if due := POINTS[finding.severity] // (1 if finding.cleared_at_step is None else 2):
                deductions.append(Deduction(min(due, remaining), finding))
                remaining -= deductions[-1].points
        return deductions

    @property
    def health_score(self) -> int | None:
        """0 to 100, or None if nothing was observed. It rates the context, not the chance of success."""
        return FULL_HEALTH - sum(each.points for each in self.breakdown) if self._observed() else None

    @property
    def is_poisoned(self) -> bool:
        """Whether a critical fault is still in the context."""
        return any(each.severity is Severity.CRITICAL and each.cleared_at_step is None for each in self.findings)

    @property
    def recommendation(self) -> str:
        """The next thing to do."""
        if not self._observed():
            return "Nothing was observed. Check that messages reach ctxhealth, and that they are not hidden."
        deductions = self.breakdown
        if not deductions:
            return "Nothing to do."
        finding = deductions[0].finding
        advice = finding.advice or finding.summary
        if finding.cleared_at_step is None:
            return advice
        return f"The {finding.kind} of step {finding.step} has left the context. To prevent the next: {advice}"

    def _health_dict(self) -> dict[str, Any]:
        return {
            "health_score": self.health_score,
            "is_poisoned": self.is_poisoned,
            "recommendation": self.recommendation,
            "breakdown": [each.to_dict() for each in self.breakdown],
            "findings": [each.to_dict() for each in self.findings],
        }

    def _health_text(self, title: str) -> str:
        if not self._observed():
            return f"{title}: {self.recommendation}"
        findings = worst_per_episode(self.findings)
        state = ", poisoned" if self.is_poisoned else "" if findings else ", no findings"
        return "\n".join([f"{title}: health {self.health_score}/{FULL_HEALTH}{state}", *map(str, findings)])


def by_urgency(findings: Sequence[Finding]) -> list[Finding]:
    """One per episode: those still in the context first, then the more severe, then the earlier."""
    return sorted(
        worst_per_episode(findings), key=lambda each: (each.cleared_at_step is not None, -each.severity.rank, each.step)
    )
