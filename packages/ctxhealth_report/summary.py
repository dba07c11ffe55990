"""What recorded sessions cost, and what went wrong in them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxhealth.model.errors import SessionNotFoundError
from ctxhealth.model.finding import Finding
from ctxhealth.runtime.process import latest_store, own_sessions
from ctxhealth.sessions.healing import HealingStats, healing_of
from ctxhealth.sessions.health import FULL_HEALTH, by_urgency
from ctxhealth.sessions.stores import StoreChoice, locate, open_for_reading
from ctxhealth.text.prices import dollars
from ctxhealth.text.quoting import counted, printable

# A report is read at a glance; SQL has the rest.
WORST_SESSIONS = 5
_QUERY = Path(__file__).with_name("summary.sql")


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """Totals over the sessions covered, and the findings of the least healthy few.

    `cost_usd` leaves out the `unpriced_steps`. A total that no step reported is None.
    """

    store: str
    sessions: int
    steps: int
    tool_calls: int
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    unpriced_steps: int
    failed_steps: int
    warnings: int
    criticals: int
    health_scores: Mapping[str, int]
    findings: Sequence[Finding]
    healing: HealingStats

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "findings": [finding.to_dict() for finding in self.findings],
            "healing": self.healing.to_dict(),
        }

    def __repr__(self) -> str:
        if not self.sessions and not self.healing.interventions:
            return f"Nothing has been recorded in {self.store}."
        sizes = [counted(self.sessions, "session"), counted(self.steps, "step"), counted(self.tool_calls, "tool call")]
        sizes += [counted(self.failed_steps, "failed step")] * bool(self.failed_steps)
        lines = [
            f"{', '.join(sizes)} in {self.store}",
            self._usage(),
            f"Findings: {self.criticals} critical, {counted(self.warnings, 'warning')}",
        ]
        lines += [str(self.healing)] * bool(self.healing.interventions)
        for session_id, score in self.health_scores.items():
            findings = by_urgency([each for each in self.findings if each.session_id == session_id])
            if findings or self.sessions == 1:
                lines += ["", f"Session {session_id}: health {score}/{FULL_HEALTH}", *map(str, findings)]
        return printable("\n".join(lines))

    def _usage(self) -> str:
        if self.input_tokens is None:
            return "Tokens and cost: unknown, as no usage was reported"
        cached = f" ({self.cached_tokens:,} cached)" if self.cached_tokens else ""
        output = "unknown" if self.output_tokens is None else f"{self.output_tokens:,}"
        cost = "unknown" if self.cost_usd is None else dollars(self.cost_usd)
        unpriced = f", without {counted(self.unpriced_steps, 'unpriced step')}" * bool(
            self.unpriced_steps and self.cost_usd
        )
        return f"Tokens: {self.input_tokens:,} in{cached}, {output} out. Cost: {cost}{unpriced}"


def report(session_id: str | None = None, *, store: StoreChoice = None) -> Report:
    """Sum up one session; by default, the latest 1,000 that this process recorded, or failing any, the whole store."""
    if store is None and session_id is None and not own_sessions(locate(None)):
        store = latest_store()
    opened = open_for_reading(store)
    ids = own_sessions(locate(store)) if session_id is None else [str(session_id)]
    result = opened.query(_QUERY.read_text(encoding="utf-8"), {"ids": ids, "worst": WORST_SESSIONS})
    row = dict(zip(result.columns, result.fetchall()[0], strict=True))
    row["healing"], found = healing_of(ids, store)
    if session_id is not None and not row["sessions"] and not found:
        raise SessionNotFoundError(f"{opened.location}: no session {str(session_id)!r}")
    row["health_scores"] = dict(row["health_scores"] or ())
    row["findings"] = [Finding(**each) for each in row["findings"] or ()]
    return Report(store=opened.location, **row)
