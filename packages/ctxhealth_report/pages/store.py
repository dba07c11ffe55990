"""The overview of a store."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ctxhealth.sessions.stores import StoreChoice, open_for_reading
from ctxhealth.text.prices import dollars
from ctxhealth.text.quoting import counted
from ctxhealth_report.pages.page import UNKNOWN, Figure, Page, Verdict, percent, words

WORST_SESSIONS = 10
_QUERY = Path(__file__).with_name("store.sql")
_DATES = {"minute": "%b %d %H:%M", "hour": "%b %d %H:%M", "month": "%b %Y", "year": "%Y"}


def store_page(store: StoreChoice, *, title: str | None) -> Page:
    result = open_for_reading(store).query(_QUERY.read_text(encoding="utf-8"), {"worst": WORST_SESSIONS})
    row = dict(zip(result.columns, result.fetchall()[0], strict=True))
    is_priced = bool(row["cost_usd"])
    bars = [
        each
        | {"label": each["start"].strftime(_DATES.get(row["unit"], "%b %d, %Y"))}
        | {"value": (each["cost_usd"] or 0) if is_priced else each["tokens"]}
        for each in row["bars"]
    ]
    return Page(
        kind="store",
        title=title or "All sessions",
        facts=[" to ".join(each["label"] for each in bars[:1] + bars[1:][-1:]) + " UTC" if bars else None],
        verdict=_verdict(row),
        figures=list(_figures(row)) if row["sessions"] else (),
        body=row | {"bars": bars, "is_priced": is_priced},
    )


def _verdict(row: dict[str, Any]) -> Verdict:
    sessions = counted(row["sessions"], "session")
    if not row["judged"]:
        advice = "Record an agent with ctxhealth.start(), or run ctxhealth demo."
        return Verdict(UNKNOWN, "Nothing to judge", "The store holds no request.", "Nowhere", advice)
    worst = row["worst"][0]
    command = f"To see it: ctxhealth mri {shlex.quote(worst['session_id'])}"
    if worst["kind"]:
        headline = f"Faults in {row['unhealthy']:,} of {sessions}"
        what = f"Worst: {words(worst['kind']).lower()}. {worst['summary']}"
        where = f"{worst['session_id']}, step {worst['step']}"
        return Verdict(worst["severity"], headline, what, where, worst["advice"] or worst["summary"], command)
    if row["failed"]:
        headline, what = f"{row['failed']:,} of {sessions} raised an error", "No context shows a fault."
        return Verdict("warning", headline, what, worst["session_id"], "Open the session to see its error.", command)
    return Verdict("ok", "No fault found", f"No warning in {sessions}.", "Nowhere", "Nothing to do.")


def _figures(row: dict[str, Any]) -> Iterator[Figure]:
    tokens, cached, cost = row["input_tokens"], row["cached_tokens"], row["cost_usd"]
    raised = f", {row['failed']:,} with an error" * bool(row["failed"])
    yield Figure("Sessions", f"{row['sessions']:,}", f"{row['unhealthy']:,} with faults{raised}")
    yield Figure("Steps", f"{row['steps']:,}", counted(row["tool_calls"], "tool call"))
    guessed = row["estimated_steps"]
    source = "estimated" if tokens is None else f"{counted(guessed, 'step')} estimated" if guessed else "as reported"
    yield (
        Figure("Input tokens", UNKNOWN)
        if row["tokens"] is None
        else Figure("Input tokens", f"{row['tokens']:,}", source)
    )
    if cached is None or not tokens:
        yield Figure("From the cache", UNKNOWN, "not reported")
    else:
        yield Figure("From the cache", percent(cached, tokens), "of the reported input" if guessed else "of the input")
    unpriced = f"without {counted(row['unpriced_steps'], 'step')}" if row["unpriced_steps"] and cost else ""
    yield Figure("Cost", UNKNOWN if cost is None else dollars(cost), unpriced)
