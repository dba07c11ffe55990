"""Adding to a store what it lacks of a session that another tool recorded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import Any

from ctxhealth.formats.conversation import Conversation
from ctxhealth.formats.traces.otlp import EPOCH
from ctxhealth.model.digest import digest
from ctxhealth.model.errors import InputError, StoreReplacedError
from ctxhealth.model.finding import Finding
from ctxhealth.model.message import Message
from ctxhealth.model.parts import ToolCall, ToolResult
from ctxhealth.model.settings import Settings
from ctxhealth.model.store import Row, Store
from ctxhealth.model.trace import Trace, TracedCall, TracedTool
from ctxhealth.sessions.capture import Capture
from ctxhealth.sessions.episodes import Notice
from ctxhealth.sessions.forgetting import tombstone
from ctxhealth.sessions.loading import Rows
from ctxhealth.sessions.traces import Asked, Judged, judge, own_numbers
from ctxhealth.sessions.transcripts import analyse_transcript
from ctxhealth.sessions.writing import SessionWriter, Timing
from ctxhealth.text.encoding import well_formed

_SESSIONS = "SELECT session_id FROM steps UNION SELECT session_id FROM findings"


@dataclass(frozen=True, slots=True)
class Imported:
    """`steps` and `findings` count what was new."""

    session_id: str
    steps: int
    findings: int
    steps_already_stored: int
    steps_without_messages: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def forgotten_among(session_ids: Iterable[str], store: Store) -> set[str]:
    """Those that the store was told to forget, and has not held since."""
    tombstones = store.forgotten(0).tombstones
    buried = {each for each in session_ids if tombstone(each) in tombstones}
    there = _stored_sessions(store) if buried else set()
    return {each for each in buried if well_formed(each) not in there}


def _stored_sessions(store: Store) -> set[str]:
    return {name for (name,) in store.query(_SESSIONS).fetchall()}


def kept_in_place(traces: Iterable[Trace], store: Store) -> list[Trace]:
    """A trace that was imported before the span that names its session was written stays under its own id."""
    there = _stored_sessions(store)
    placed = []
    for trace in traces:
        early = {call.branch for call in trace.calls} & there - {trace.session_id} if trace.findings is None else set()
        for name in sorted(map(str, early)):
            calls = [call for call in trace.calls if call.branch == name]
            tools = [tool for tool in trace.tools if tool.id.startswith(f"{name}-")]
            other_calls = [call for call in trace.calls if call.branch != name]
            other_tools = [tool for tool in trace.tools if not tool.id.startswith(f"{name}-")]
            error = None if other_calls else trace.error
            placed.append(replace(trace, session_id=name, calls=calls, tools=tools, error=error))
            trace = replace(trace, calls=other_calls, tools=other_tools)
        if trace.calls or not early:
            placed.append(trace)
    return placed


def import_traces(traces: Iterable[Trace], store: Store, capture: Capture, settings: Settings) -> Iterator[Imported]:
    """Each is written whole or not at all. No two may be of one session."""
    there = _stored_sessions(store)
    for trace in traces:
        mark = store.forgotten(None).mark
        # Reading a session costs far more than importing a short one.
        stored = store.session_rows(trace.session_id) if well_formed(trace.session_id) in there else defaultdict(list)
        rows, imported = _missing(trace, stored, store, capture, settings)
        if rows:
            store.append(rows, mark=mark)
        yield imported


def _missing(
    trace: Trace, stored: Rows, store: Store, capture: Capture, settings: Settings
) -> tuple[list[Row], Imported]:
    """Rows get their ids from the trace, so that two imports at once do not double them either."""
    rows: list[Row] = []
    writer = SessionWriter(trace.session_id, rows)
    writer.capture = capture
    known = _known_steps(trace, stored, writer)
    judged = judge(trace, _numbers(trace, known, store), settings)
    calls = {Asked(row["step"], row["position"]): row["id"] for row in stored["calls"] if row["position"] is not None}
    for call, step in zip(trace.calls, judged.steps, strict=True):
        if call.id not in known:
            writer.identify(call.id)
            made = writer.step(step, judged.previous.get(step.number))
            calls |= {Asked(step.number, position): row for position, row in enumerate(made)}
    _write_results(trace, judged, calls, stored, writer)
    if trace.findings is None:
        judged.notices = _not_told_before(judged.notices, set(known.values()), stored)
    if rows or trace.findings is not None:
        _write_notices(judged, stored, writer)
    if trace.error and judged.steps and not stored["run_errors"]:
        writer.identify("error")
        writer.run_error(judged.steps[-1].number, trace.error)
    writer.tags(trace.tags)
    there = {row["id"] for table in stored.values() for row in table}
    new = [row for row in rows if row.fields["id"] not in there]
    return new, Imported(
        trace.session_id,
        steps=len(trace.calls) - len(known),
        findings=len({row.fields["episode"] for row in new if row.table == "findings"}),
        steps_already_stored=len(known),
        steps_without_messages=sum(not call.step.request for call in trace.calls),
    )


def trace_of_transcript(conversation: Conversation, settings: Settings) -> Trace:
    """A transcript has no ids, so it and each of its steps are known by all that was said up to there."""
    messages = conversation.messages
    steps, findings = analyse_transcript(replace(conversation, positions=tuple(range(len(messages)))), settings)
    if not steps:
        raise InputError("holds no reply from a model, and so no step")
    so_far = list(accumulate((message.id for message in messages), lambda before, one: digest([before, one])))
    last = steps[-1]
    names = {call.id: call.name for call in last.reply.tool_calls} if last.reply else {}
    return Trace(
        session_id=f"transcript-{so_far[-1][:16]}",
        calls=[TracedCall(id=so_far[len(step.request)], step=step) for step in steps],
        tools=[
            TracedTool(
                id=f"{at} {result.call_id}", name=name, call_id=result.call_id, result=Message("tool", (result,))
            )
            for at in range(len(last.request) + 1, len(messages))
            for result in messages[at].tool_results
            if (name := names.get(result.call_id))
        ],
        findings=findings,
        clearings={each.episode: each.cleared_at_step for each in findings if each.cleared_at_step is not None},
    )


def _known_steps(trace: Trace, stored: Rows, writer: SessionWriter) -> dict[str, int]:
    """The stored numbers of the calls that were imported before, or were recorded here and then exported."""
    by_id = {row["id"]: row["step"] for row in stored["steps"]}
    recorded = {(row["step"], row["started_at"]) for row in stored["steps"]} if trace.findings is not None else set()
    known = {}
    for call in trace.calls:
        if (number := by_id.get(writer.identify(call.id))) is not None:
            known[call.id] = number
        elif call.step.started_at and (call.step.number, call.step.started_at) in recorded:
            known[call.id] = call.step.number
    return known


def _numbers(trace: Trace, known: Mapping[str, int], store: Store) -> list[int]:
    """New steps come after those in the store."""
    new = {call.id: at for call, at in zip(trace.calls, own_numbers(trace), strict=True) if call.id not in known}
    if trace.findings is None:
        new = {call_id: at for at, call_id in enumerate(new)}
    if new:
        wanted = range(min(new.values()), max(new.values()) + 1)
        with suppress(StoreReplacedError):  # Raised once, and about rows that we have not written.
            store.reserve_steps({})
        shift = store.reserve_steps({trace.session_id: wanted})[trace.session_id] - wanted.start
        new = {call_id: at + shift for call_id, at in new.items()}
    return [known[call.id] if call.id in known else new[call.id] for call in trace.calls]


def _write_results(
    trace: Trace, judged: Judged, calls: Mapping[Asked, str], stored: Rows, writer: SessionWriter
) -> None:
    have = {(row["call"], row["sent"]) for row in stored["results"]}
    ran_at = {row["started_at"] for row in stored["results"]} if trace.findings is not None else set()
    for asked, (_, result, holder) in judged.sent.items():
        if (row := calls.get(asked)) and (row, True) not in have:
            writer.identify(f"sent {row}")
            writer.result_sent(row, holder.message, result)
    for tool, answered in zip(trace.tools, judged.answers, strict=True):
        row, first = calls.get(answered) if answered else None, writer.identify(f"ran {tool.id}")
        if (row or first, False) in have or (tool.started_at and tool.started_at in ran_at):
            continue
        if row is None:
            call = ToolCall(tool.call_id or "", tool.name, tool.arguments or "")
            row = writer.call(call, answered.step if answered else _step_before(tool, judged), None, tool.agent)
        unknown = None if tool.error else Message("tool", (ToolResult(tool.call_id or "", ()),))
        holder_of_result = None if tool.error else tool.result or unknown
        writer.tool_ran(row, holder_of_result, tool.error, Timing(tool.started_at, tool.duration_ms))


def _step_before(tool: TracedTool, judged: Judged) -> int | None:
    earlier = (step for step in reversed(judged.steps) if (step.started_at or EPOCH) <= (tool.started_at or EPOCH))
    return next((step.number for step in earlier), None)


def _not_told_before(notices: list[Notice], known: set[int], stored: Rows) -> list[Notice]:
    """A file that begins amid the stored steps sees a stored fault begin later, and would report it as another."""
    if not known or min(known) == min(row["step"] for row in stored["steps"]):
        return notices
    told = {(row["kind"], row["severity"]) for row in stored["findings"]}
    return [
        each
        for each in notices
        if not (isinstance(each, Finding) and each.step in known and (each.kind, each.severity.value) in told)
    ]


def _write_notices(judged: Judged, stored: Rows, writer: SessionWriter) -> None:
    cleared = {row["episode"] for row in stored["clearings"]}
    for notice in judged.notices:
        if isinstance(notice, Finding) or notice.episode not in cleared:
            writer.identify(f"notice {notice.episode}")
            writer.notice(notice)
