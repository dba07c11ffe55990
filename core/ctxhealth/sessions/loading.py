"""Turning a session's rows back into steps and findings."""

from __future__ import annotations

import functools
import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from datetime import UTC
from typing import Any

from ctxhealth.formats.tools import read_tools
from ctxhealth.model.detector import Placed
from ctxhealth.model.finding import Finding
from ctxhealth.model.intervention import Intervention
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.model.step import Step, Tool, Usage
from ctxhealth.plugins.faults import note_fault
from ctxhealth.sessions.deltas import Delta, apply_delta

Rows = Mapping[str, list[dict[str, Any]]]
_STEP_COLUMNS = (
    *("partial", "from_state", "delegated", "own_rewrite", "framework", "agent", "model", "error", "duration_ms"),
    *("estimated_input_tokens", "saved_tokens", "cost_usd", "context_window"),
)
_FINDING_COLUMNS = ("kind", "severity", "step", "message_index", "summary", "advice", "episode", "session_id", "agent")


def load_messages(rows: Rows) -> dict[str, Message]:
    return {row["id"]: Message.from_dict(json.loads(row["body"])) for row in rows["contents"]}


def load_steps(rows: Rows, messages: Mapping[str, Message]) -> list[Step]:
    """A step whose request cannot be rebuilt, because part of the store was deleted, is left out with a warning."""
    documents = {row["id"]: json.loads(row["body"]) for row in rows["documents"]}

    @functools.cache
    def tools(document: str) -> tuple[Tool, ...] | None:
        return read_tools(documents[document]["tools"])

    def load(row: dict[str, Any], base: Step | None) -> Step:
        added = [Placed(at, messages[id]) for at, id in zip(row["added_at"], row["added_ids"], strict=True)]
        return Step(
            number=row["step"],
            request=apply_delta(base, Delta(row["kept"], added)),
            reply=row["reply_id"] and messages[row["reply_id"]],
            tools=row["tools_id"] and tools(row["tools_id"]),
            params=documents[row["params_id"]] if row["params_id"] else {},
            usage=Usage(**{each.name: row[each.name] for each in fields(Usage)}),
            started_at=row["started_at"] and row["started_at"].astimezone(UTC),
            **{name: row[name] for name in _STEP_COLUMNS},
        )

    # A step is written when it ends, so its base may have a higher number than its own.
    built_on: dict[str | None, list[dict[str, Any]]] = {}
    for row in rows["steps"]:
        built_on.setdefault(row["base_id"], []).append(row)
    steps = []
    ready: list[tuple[str | None, Step | None]] = [(None, None)]
    while ready:
        base_id, base = ready.pop()
        for row in built_on.pop(base_id, ()):
            with suppress(KeyError):
                steps.append(load(row, base))
                ready.append((row["id"], steps[-1]))
    if lost := len(rows["steps"]) - len(steps):
        note_fault("a session was loaded without some steps", f"{lost} build on messages that are no longer stored")
    return sorted(steps, key=lambda step: step.number)


def load_results(rows: Rows, messages: Mapping[str, Message]) -> dict[int, list[Message]]:
    """By step, the results of its calls: as the model was sent them, or else as the tools returned them."""
    by_call: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in rows["results"]:
        by_call[row["call"]].append(row)
    # A tool that ran in a later process has a row of its own.
    elsewhere: defaultdict[tuple[int, str], list[dict[str, Any]]] = defaultdict(list)
    for call in rows["calls"]:
        if call["position"] is None and call["call_id"]:
            elsewhere[call["step"], call["call_id"]] += by_call[call["id"]]
    found: dict[int, list[Message]] = {}
    for call in sorted((row for row in rows["calls"] if row["position"] is not None), key=lambda row: row["position"]):
        if results := by_call[call["id"]] + elsewhere[call["step"], call["call_id"]]:
            row = max(results, key=lambda row: (row["sent"], str(row["started_at"])))
            _add_result(found.setdefault(call["step"], []), call["call_id"] or "", row, messages)
    return found


def _add_result(results: list[Message], call_id: str, row: Mapping[str, Any], messages: Mapping[str, Message]) -> None:
    if row["content_id"] is None:
        results.append(Message("tool", (ToolResult(call_id, (Text(row["error"] or ""),), True),)))
    elif (holder := messages.get(row["content_id"])) is None:
        return
    elif holder.role != "tool":
        results.append(replace(holder, role="tool", parts=(holder.parts[row["part"]],)))
    elif len(holder.parts) == 1 or holder not in results:
        results.append(holder)


def load_findings(rows: Rows) -> list[Finding]:
    cleared = {row["episode"]: row["step"] for row in sorted(rows["clearings"], key=lambda row: -row["step"])}
    return [
        Finding(
            **{name: row[name] for name in _FINDING_COLUMNS},
            since_step=row["since_step"],
            evidence=row["evidence"] or "",
            cleared_at_step=cleared.get(row["episode"]),
        )
        for row in sorted(rows["findings"], key=lambda row: (row["step"], row["found_at"]))
    ]


def load_interventions(rows: Rows, messages: Mapping[str, Message]) -> list[Intervention]:
    recovered = {row["episode"] for row in rows["recoveries"]}
    return [
        Intervention(
            **{name: row[name] for name in ("step", "agent", "action", "fault", "episode", "summary")},
            before=[messages[id] for id in row["before_ids"] if id in messages],
            after=[messages[id] for id in row["after_ids"] if id in messages],
            recovered=row["episode"] and row["episode"] in recovered,
        )
        for row in sorted(rows["interventions"], key=lambda row: (row["step"], row["acted_at"]))
    ]


def load_checkpoints(rows: Rows) -> dict[str, int]:
    """Each label's step. A label that was used again names the later one."""
    return {row["label"]: row["step"] for row in sorted(rows["labels"], key=lambda row: row["named_at"])}
