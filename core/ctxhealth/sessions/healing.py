"""What guards did, and how often it worked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ctxhealth.model.errors import SessionNotFoundError
from ctxhealth.sessions.stores import StoreChoice, open_for_reading
from ctxhealth.text.quoting import counted, printable

_QUERY = Path(__file__).with_name("healing.sql")


@dataclass(frozen=True, kw_only=True)
class HealingStats:
    """A fault is a recovery only if the run then got past it. `saved_tokens` is an estimate, net of what was added."""

    interventions: int
    faults: int
    recoveries: int
    halts: int
    saved_tokens: int
    by_action: Mapping[str, int]
    faults_by_kind: Mapping[str, int]
    recoveries_by_kind: Mapping[str, int]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if not self.interventions:
            return "No guard has intervened."
        actions = ", ".join(f"{count} {action}" for action, count in self.by_action.items())
        kinds = [f"{kind} {self.recoveries_by_kind[kind]} of {count}" for kind, count in self.faults_by_kind.items()]
        lines = [f"Guard: {counted(self.interventions, 'intervention')} ({actions})"]
        lines += [f"Recovered from {self.recoveries} of {counted(self.faults, 'fault')}: {', '.join(kinds)}"] * bool(
            kinds
        )
        lines += [f"Kept out of answered calls: about {self.saved_tokens:,} input tokens"] * (self.saved_tokens > 0)
        return printable("\n".join(lines))


def healing_stats(session_id: str | None = None, *, store: StoreChoice = None) -> HealingStats:
    """For one session, or for the whole store."""
    stats, found = healing_of([] if session_id is None else [str(session_id)], store)
    if session_id is not None and not found:
        raise SessionNotFoundError(f"{open_for_reading(store).location}: no session {str(session_id)!r}")
    return stats


def healing_of(session_ids: list[str], store: StoreChoice) -> tuple[HealingStats, bool]:
    """No ids stand for all sessions. Also says whether the store knows any of them."""
    answer = open_for_reading(store).query(_QUERY.read_text(encoding="utf-8"), {"ids": session_ids})
    [(actions, faults, saved, steps)] = answer.fetchall()
    by_action, faults = dict(actions or ()), faults or []
    stats = HealingStats(
        interventions=sum(by_action.values()),
        faults=sum(count for _, count, _ in faults),
        recoveries=sum(count for _, _, count in faults),
        halts=by_action.get("halt", 0),
        saved_tokens=saved or 0,
        by_action=by_action,
        faults_by_kind={kind: count for kind, count, _ in faults},
        recoveries_by_kind={kind: count for kind, _, count in faults},
    )
    return stats, bool(steps or by_action)
