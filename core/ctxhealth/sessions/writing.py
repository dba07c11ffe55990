"""Turning what happens in a session into rows for the store."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ctxhealth.model.digest import digest
from ctxhealth.model.finding import Finding
from ctxhealth.model.intervention import Intervention
from ctxhealth.model.message import Message
from ctxhealth.model.parts import ToolCall, ToolResult
from ctxhealth.model.recent import Recent
from ctxhealth.model.step import Step
from ctxhealth.model.store import Row
from ctxhealth.sessions.analyzer import MAX_CONVERSATIONS
from ctxhealth.sessions.capture import Capture, Filter
from ctxhealth.sessions.deltas import delta_from
from ctxhealth.sessions.episodes import Notice
from ctxhealth.text.failures import failure_of
from ctxhealth.text.masking import Known
from ctxhealth.text.tokens import estimated

# Remembering what was written only saves work: the store ignores a repeat.
_REMEMBERED_CONTENTS = 512
# Agents that take turns each have their own tools and parameters.
_REMEMBERED_DOCUMENTS = 16


class Timing(NamedTuple):
    started_at: datetime | None
    duration_ms: float | None


class _Written(NamedTuple):
    id: str
    step: Step
    capture: Capture


class SessionWriter:
    """Appends to `rows`, which the caller empties. Nothing gets there that `capture` does not allow."""

    def __init__(self, session_id: str, rows: list[Row]) -> None:
        self.capture = Capture.REDACTED
        self._session_id = session_id
        self._rows = rows
        self._steps: Recent[int, _Written] = Recent(2 * MAX_CONVERSATIONS)
        self._contents: Recent[tuple[str, Capture], str] = Recent(_REMEMBERED_CONTENTS)
        self._documents: Recent[str, tuple[tuple[str, Capture, object], str]] = Recent(_REMEMBERED_DOCUMENTS)
        self._tags: set[str] = set()
        self._thread: str | None = None
        self._secrets = Known()
        self._next_id: str | None = None

    @property
    def _filter(self) -> Filter:
        return Filter(self.capture, self._secrets)

    def forget(self) -> None:
        """Refer to nothing written so far, as it may not have reached the store."""
        for memory in (self._steps, self._contents, self._documents, self._tags):
            memory.clear()
        self._thread = None

    def identify(self, key: str) -> str:
        """Give the rows that follow ids that depend on this key alone. Returns the first."""
        self._next_id = digest([self._session_id, key])
        return self._next_id

    def step(self, step: Step, previous: int | None) -> list[str]:
        """`previous` is the step that this one follows in its conversation. Returns the rows of the calls it makes."""
        known = self._steps.get(previous) if previous is not None else None
        base = known or next(reversed(self._steps.values()), None)
        base = base if base and base.capture is self.capture else None
        kept, added = delta_from(base and base.step, step.request)
        row = self._add(
            "steps",
            step=step.number,
            framework=step.framework,
            agent=step.agent and self._filter.label(step.agent),
            model=step.model and self._filter.label(step.model),
            started_at=_timestamp(step.started_at),
            duration_ms=step.duration_ms,
            **asdict(step.usage),
            estimated_input_tokens=step.estimated_input_tokens,
            cost_usd=step.cost_usd,
            context_window=step.context_window,
            error=self._filter.error(step.error),
            partial=step.partial,
            from_state=step.from_state,
            delegated=step.delegated,
            own_rewrite=step.own_rewrite,
            saved_tokens=None if step.error else step.saved_tokens,
            capture=self.capture.value,
            message_count=len(step.request),
            base_id=base.id if base and kept else None,
            kept=kept,
            added_at=[at for at, _ in added],
            added_ids=[self._content(message) for _, message in added],
            reply_id=step.reply and self._content(step.reply),
            tools_id=None if step.tools is None else self._document("tools", step.tools),
            params_id=self._document("params", step.params) if step.params else None,
        )
        self._steps.put(step.number, _Written(row, step, self.capture))
        calls = step.reply.tool_calls if step.reply else ()
        return [self.call(call, step.number, position, step.agent) for position, call in enumerate(calls)]

    def call(self, call: ToolCall, step: int | None, position: int | None, agent: str | None) -> str:
        """`position` is None for a tool that ran without a step that we know having asked for it."""
        return self._add(
            "calls",
            step=step,
            position=position,
            call_id=self._filter.label(call.id) or None,
            tool=self._filter.label(call.name),
            arguments=self._filter.text(call.arguments),
            agent=agent and self._filter.label(agent),
        )

    def result_sent(self, call: str, holder: Message, result: ToolResult) -> None:
        self._add("results", call=call, sent=True, **self._result(holder, result))

    def tool_ran(self, call: str, holder: Message | None, error: str | None, timing: Timing) -> None:
        outcome = self._result(holder, holder.tool_results[0]) if holder else {"failed": True}
        self._add(
            "results",
            call=call,
            sent=False,
            **outcome,
            error=self._filter.error(error),
            started_at=_timestamp(timing.started_at),
            duration_ms=timing.duration_ms,
        )

    def notice(self, notice: Notice) -> None:
        if not isinstance(notice, Finding):
            self._add("clearings", episode=notice.episode, step=notice.step)
            return
        self._add(
            "findings",
            # Another process that shares the session may find the same fault.
            id=digest([self._session_id, notice.episode, notice.severity]),
            step=notice.step,
            since_step=notice.since_step,
            kind=notice.kind,
            severity=notice.severity.value,
            message_index=notice.message_index,
            agent=notice.agent and self._filter.label(notice.agent),
            summary=self._filter.label(notice.summary),
            evidence=self._filter.text(notice.evidence),
            advice=self._filter.label(notice.advice),
            episode=notice.episode,
            found_at=_timestamp(datetime.now(UTC)),
        )

    def intervention(self, act: Intervention, step: int, agent: str | None) -> None:
        self._add(
            "interventions",
            step=step,
            agent=agent and self._filter.label(agent),
            action=act.action,
            fault=act.fault,
            episode=act.episode,
            summary=self._filter.label(act.summary),
            before_ids=[*map(self._content, act.before)],
            after_ids=[*map(self._content, act.after)],
            capture=self.capture.value,
            acted_at=_timestamp(datetime.now(UTC)),
        )

    def recovery(self, episode: str) -> None:
        self._add("recoveries", episode=episode)

    def run_error(self, step: int, error: str) -> None:
        self._add("run_errors", step=step, error=self._filter.error(error), failed_at=_timestamp(datetime.now(UTC)))

    def checkpoint(self, label: str, step: int) -> None:
        self._add("labels", label=label, step=step, named_at=_timestamp(datetime.now(UTC)))

    def parent(self, parent_id: str | None, step: int) -> None:
        self._add("parents", parent_id=parent_id, step=step)

    def pack_sent(self, pack_id: str, step: int, rows: Callable[[Filter], Iterable[Row]] | None) -> None:
        """`rows` gives the pack's own rows, unless the store has them."""
        if rows:
            self._rows += rows(self._filter)
        self._add("pack_steps", step=step, pack_id=pack_id)

    def tags(self, tags: Iterable[str]) -> None:
        for tag in set(tags) - self._tags:
            self._tags.add(tag)
            shown = self._filter.label(tag)
            self._add("tags", id=digest([self._session_id, shown]), tag=shown)

    def thread(self, thread: str) -> None:
        """Lets `forget` find the graph state of a session that is not named after its thread."""
        if thread != self._thread:
            self._thread = thread
            self._add("threads", id=digest([self._session_id, thread]), thread=thread)

    def _add(self, table: str, **fields: Any) -> str:
        fields = {"id": self._next_id or os.urandom(12).hex(), "session_id": self._session_id} | fields
        self._next_id = self._next_id and digest(self._next_id)
        self._rows.append(Row(table, {name: value for name, value in fields.items() if value is not None}))
        return str(fields["id"])

    def _result(self, holder: Message, result: ToolResult) -> dict[str, Any]:
        part = next(at for at, each in enumerate(holder.parts) if each is result)
        return {"content_id": self._content(holder), "part": part, "failed": failure_of(result) is not None}

    def _content(self, message: Message) -> str:
        if known := self._contents.get((message.id, self.capture)):
            return known
        body, tokens = self._filter.message(message), estimated(message)
        # A hash of the original would let a reader confirm a guess at what was left out.
        fields = {"role": message.role, "name": body.get("name"), "tokens": tokens, "body": _json(body)}
        stored = digest(fields)
        self._rows.append(Row("contents", {"id": stored, **fields}))
        self._contents.put((message.id, self.capture), stored)
        return stored

    def _document(self, kind: str, value: Any) -> str:
        given = kind, self.capture, value
        for known, stored in reversed(self._documents.values()):
            if known == given:
                return stored
        body = _json(self._filter.tools(value) if kind == "tools" else self._filter.params(value))
        stored = digest(body)
        self._rows.append(Row("documents", {"id": stored, "body": body}))
        self._documents.put(stored, (given, stored))
        return stored


def _json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _timestamp(moment: datetime | None) -> str | None:
    return moment.isoformat(" ") if moment else None
