"""Analysing a session that another tool recorded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, NamedTuple

from ctxhealth.formats.conversation import encode, find_format, read
from ctxhealth.formats.tools import port_tools
from ctxhealth.formats.traces.otlp import EPOCH
from ctxhealth.model.detector import Outcome
from ctxhealth.model.message import Message
from ctxhealth.model.parts import ToolCall
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.model.trace import Trace, TracedTool
from ctxhealth.sessions.analyzer import Analyzer
from ctxhealth.sessions.episodes import Clearing, Notice, settle
from ctxhealth.sessions.scanning import ScanResult, counter_for
from ctxhealth.sessions.session import Session
from ctxhealth.text.prices import model_facts, priced


class Asked(NamedTuple):
    """A tool call, by its step and its place in the reply."""

    step: int
    position: int


@dataclass(slots=True)
class Judged:
    """`steps` is in the order of the trace's calls, and `answers` in that of its tools."""

    steps: list[Step] = field(default_factory=list)
    previous: dict[int, int] = field(default_factory=dict)
    sent: dict[Asked, Outcome] = field(default_factory=dict)
    answers: list[Asked | None] = field(default_factory=list)
    returned: dict[int, list[Message]] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)


class _Lanes:
    """Tells apart agents that a trace does not name: another has both a prompt and a task of its own.

    One of the two may change, or the prompt may vanish, in a rewrite that is worth reporting.
    """

    def __init__(self) -> None:
        self._by_prompt: dict[str, int] = {}
        self._by_task: dict[str, int] = {}
        self._latest = 0

    def of(self, request: Sequence[Message]) -> int:
        prompt = request[0].text.lstrip().partition("\n")[0] if request[0].role == "system" else ""
        task = next((message.key for message in request if message.role != "system"), "")
        if prompt:
            lane = self._by_prompt.setdefault(prompt, self._by_task.get(task, len(self._by_prompt) + 1))
        else:
            lane = self._by_task.get(task, self._latest)
        self._by_task[task] = self._latest = lane
        return lane


def merged(traces: Iterable[Trace]) -> list[Trace]:
    """One for each session, with each call once and in order. Sub-agents and later runs may be in other files."""
    whole: dict[str, Trace] = {}
    for part in traces:
        if (trace := whole.setdefault(part.session_id, part)) is not part:
            trace.calls += part.calls
            trace.tools += part.tools
    for trace in whole.values():
        trace.tools = list({tool.id: tool for tool in trace.tools}.values())
        trace.calls = list({call.id: call for call in trace.calls}.values())
        if trace.findings is not None:
            trace.calls.sort(key=lambda call: call.step.number)
        elif all(call.step.started_at for call in trace.calls):
            trace.calls.sort(key=lambda call: call.step.started_at or EPOCH)
    return list(whole.values())


def own_numbers(trace: Trace) -> list[int]:
    """The numbers that the steps were exported with, if any, since their findings refer to them."""
    given = [call.step.number for call in trace.calls]
    return given if trace.findings is not None and len(set(given)) == len(given) else list(range(len(given)))


def judge(trace: Trace, numbers: Sequence[int], settings: Settings) -> Judged:
    """Put the calls through the detectors as they happened: those that ran side by side are not compared."""
    analyzer, judged = Analyzer(settings, trace.session_id), Judged()
    running: list[Step] = []
    by_number: dict[int, Step] = {}
    lanes = _Lanes()
    for call, step in zip(trace.calls, _prepared(trace, numbers, settings), strict=True):
        if step.request:
            for earlier in [each for each in running if _ended_before(each, step)]:
                analyzer.reply(earlier)
            running = [each for each in running if not _ended_before(each, step)]
            lane = call.lane or step.agent or lanes.of(step.request)
            follows = call.follows and analyzer.remembers(step.agent, lane)
            asked = replace(step, reply=None, error=None)
            change, exchanges = analyzer.request(asked, lane=lane, branch=call.branch, follows=follows)
            step = replace(change.step, reply=step.reply, error=step.error)
            if change.previous:
                judged.previous[step.number] = change.previous.number
            for exchange in exchanges:
                # After a handoff, the results of the step before come in another agent's request.
                before = judged.steps[-1] if judged.steps else None
                _note_sent(judged, before if exchange.inherited else by_number.get(exchange.step), exchange.outcomes)
            running.append(step)
        judged.steps.append(by_number.setdefault(step.number, step))
    for step in running:
        analyzer.reply(step)
    _match_tools(trace.tools, judged)
    for number, results in judged.returned.items():
        analyzer.unsent_results(number, results)
    judged.notices = analyzer.take_notices() if trace.findings is None else _carried(trace, numbers, settings)
    return judged


def session_of_trace(trace: Trace, settings: Settings) -> Session:
    """It has no id, being in no store."""
    judged = judge(trace, own_numbers(trace), settings)
    return Session(
        steps=judged.steps,
        findings=settle(judged.notices),
        tags=tuple(sorted(trace.tags)),
        error=trace.error,
        _returned=judged.returned,
        _failed_at=judged.steps[-1].number if trace.error and judged.steps else None,
    )


def scan_trace(trace: Trace, *, model: str | None, tokenizer: str, settings: Settings) -> ScanResult:
    """The findings of the whole session, and the size of its last context."""
    if model:
        calls = [replace(call, asked_model=None, step=replace(call.step, model=model)) for call in trace.calls]
        trace = replace(trace, calls=calls)
    session, context = session_of_trace(trace, settings), read(last_context(trace))
    counter = counter_for(tokenizer, context.model)
    return ScanResult(
        findings=session.findings,
        message_count=len(context.messages),
        step_count=len(session.steps),
        tokens=counter.request(context.messages, context.tools) if context.messages else 0,
        tokenizer=counter.name,
        context_window=model_facts(context.model, overrides=settings.models).context_window,
    )


def last_context(trace: Trace) -> dict[str, Any]:
    """The main agent's last request, with its reply and that reply's results, as a provider's request body."""
    steps = [call.step for call in trace.calls if call.step.request]
    if not steps:
        return {"messages": []}
    step = next((each for each in reversed(steps) if not each.delegated), steps[-1])
    results = {tool.call_id: tool.result for tool in trace.tools if tool.call_id and tool.result}
    ending = [step.reply, *filter(None, (results.get(call.id) for call in step.reply.tool_calls))] if step.reply else []
    body = encode([*step.request, *ending], trace.format)
    beside = {"model": step.model, "tools": port_tools(step.tools or (), find_format(trace.format))}
    return {key: value for key, value in beside.items() if value} | body


def _prepared(trace: Trace, numbers: Sequence[int], settings: Settings) -> list[Step]:
    steps = []
    for call, number in zip(trace.calls, numbers, strict=True):
        given = call.step
        step = priced(
            replace(given, number=number, model=call.asked_model), given.model, call.provider, settings.models
        )
        cost = step.cost_usd if given.cost_usd is None else given.cost_usd
        steps.append(replace(step, cost_usd=cost, context_window=given.context_window or step.context_window))
    # A model that answered more than its listed window was run with a larger one, of unknown size.
    larger = {
        each.model for each in steps if each.reply and (each.usage.input_tokens or 0) > (each.context_window or 0)
    }
    unknown = larger - settings.models.keys() if trace.findings is None else set()
    return [replace(step, context_window=None) if step.model in unknown else step for step in steps]


def _ended_before(earlier: Step, later: Step) -> bool:
    if earlier.started_at is None or earlier.duration_ms is None or later.started_at is None:
        return True
    return earlier.started_at + timedelta(milliseconds=earlier.duration_ms) <= later.started_at


def _note_sent(judged: Judged, asker: Step | None, outcomes: Iterable[Outcome]) -> None:
    if asker and asker.reply:
        waiting = dict(enumerate(asker.reply.tool_calls))
        for outcome in outcomes:
            same = (at for at, call in waiting.items() if (call.id, call.name) == (outcome.call.id, outcome.call.name))
            if (position := next(same, None)) is not None:
                del waiting[position]
                judged.sent.setdefault(Asked(asker.number, position), outcome)


def _match_tools(tools: Iterable[TracedTool], judged: Judged) -> None:
    """A run answers the latest call before it with its id, or failing an id, with its name."""
    waiting: defaultdict[tuple[str, str], list[tuple[Step, int, ToolCall]]] = defaultdict(list)
    for step in judged.steps:
        for position, call in enumerate(step.reply.tool_calls if step.reply else ()):
            for key in ("id", call.id), ("name", call.name):
                waiting[key].append((step, position, call))
    taken: set[Asked] = set()
    for tool in tools:
        arguments = ToolCall("", "", tool.arguments or "").canonical_arguments()
        options = [
            (step, Asked(step.number, position), call)
            for step, position, call in waiting[("id", tool.call_id) if tool.call_id else ("name", tool.name)]
            if Asked(step.number, position) not in taken
            and not (tool.started_at and step.started_at and step.started_at > tool.started_at)
        ]
        if not options:
            judged.answers.append(None)
            continue
        _, asked, call = max(options, key=lambda one: (one[0].number, one[2].canonical_arguments() == arguments))
        taken.add(asked)
        judged.answers.append(asked)
        if tool.result:
            result = replace(tool.result.tool_results[0], call_id=call.id)
            judged.returned.setdefault(asked.step, []).append(replace(tool.result, parts=(result,)))


def _carried(trace: Trace, numbers: Sequence[int], settings: Settings) -> list[Notice]:
    """An export's own findings were raised on messages that it has masked or left out, so they stand as they are."""
    moved = {call.step.number: number for call, number in zip(trace.calls, numbers, strict=True)}
    findings = [
        replace(
            each,
            step=moved.get(each.step, each.step),
            since_step=None if each.since_step is None else moved.get(each.since_step, each.since_step),
            session_id=trace.session_id,
        )
        for each in trace.findings or ()
        if each.kind not in settings.silence
    ]
    return [*findings, *(Clearing(episode, moved.get(step, step)) for episode, step in trace.clearings.items())]
