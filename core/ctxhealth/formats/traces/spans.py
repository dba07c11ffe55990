"""Sessions out of spans: which are model calls, which are tools' runs, and whose they are."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ctxhealth.formats.residue import as_text
from ctxhealth.formats.traces import names
from ctxhealth.formats.traces.contents import HIDDEN, Contents, Request
from ctxhealth.formats.traces.otlp import EPOCH, Span
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.history import History
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.model.step import Step, Usage
from ctxhealth.model.trace import Trace, TracedCall, TracedTool

_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "completion", "generate_content", "llm"), "call"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
}
_AGENT = ("gen_ai.agent.name", "agent.name")


def traces_of(spans: Iterable[Span]) -> list[Trace]:
    """One for each session in which a model was called. A span that comes twice counts once."""
    forest = _Forest(spans)
    sessions: dict[str, list[Span]] = {}
    for span in forest.spans:
        sessions.setdefault(forest.session(span), []).append(span)
    traces = (_trace(session_id, members, forest) for session_id, members in sessions.items())
    return [trace for trace in traces if trace.calls or trace.findings or trace.clearings]


class _Forest:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_id = {(span.trace_id, span.id): span for span in spans}
        self.spans = sorted(self._by_id.values(), key=lambda span: span.started_at or EPOCH)
        self._sessions = {span.trace_id: name for span in reversed(self.spans) if (name := span.text(*names.SESSION))}

    def ancestors(self, span: Span) -> Iterator[Span]:
        seen = {span}
        while (parent := self._by_id.get((span.trace_id, span.parent_id))) and parent not in seen:
            seen.add(span := parent)
            yield parent

    def session(self, span: Span) -> str:
        named = span.text(*names.SESSION)
        if not named and span.trace_id in self._sessions:
            above = (each.text(*names.SESSION) for each in self.ancestors(span))
            named = next(filter(None, above), self._sessions[span.trace_id])
        return named or span.trace_id

    def agent(self, span: Span) -> str | None:
        for each in (span, *self.ancestors(span)):
            if name := each.text(*_AGENT) or (each.text("openinference.span.kind") == "AGENT" and each.name):
                return name
        return None


def _kind(span: Span) -> str | None:
    if named := span.text("openinference.span.kind", "gen_ai.operation.name", "llm.request.type"):
        return _KINDS.get(named.lower())
    return "call" if span.text("gen_ai.request.model") else None


def _trace(session_id: str, spans: list[Span], forest: _Forest) -> Trace:
    trace, contents = Trace(session_id=session_id), Contents()
    # Another instrumentation in the same program has seen the same calls.
    if own := [span for span in spans if names.RECORD in span.attributes]:
        spans, trace.findings = own, []
    requests = {span: contents.request(span) for span in spans if _kind(span) == "call"}
    for span in _without_wrappers(requests, forest):
        trace.calls.append(_call(span, requests[span], contents, forest))
    for span in spans:
        if _kind(span) == "tool":
            trace.tools.append(_tool(span, forest.agent(span)))
        elif not span.parent_id and span not in requests:
            trace.error = span.error or trace.error
        if isinstance(tags := span.data(names.TAGS) or span.data("tag.tags"), list):
            trace.tags.update(map(as_text, tags))
        if trace.findings is not None and span.text(names.RECORD) == "finding":
            trace.findings += _finding(span)
        elif span.text(names.RECORD) == "clearing":
            trace.clearings.setdefault(span.text("ctxhealth.finding.episode") or "", span.count(names.STEP) or 0)
    return trace


def _without_wrappers(requests: dict[Span, Request], forest: _Forest) -> list[Span]:
    """A framework and the client under it each trace the same call. The innermost with messages is what was sent."""
    repeats: set[Span] = set()
    for span, request in requests.items():
        for outer in forest.ancestors(span):
            if outer in requests:
                repeats.add(span if requests[outer].messages and not request.messages else outer)
            elif _kind(outer):
                break
    return [span for span in requests if span not in repeats]


def _call(span: Span, request: Request, contents: Contents, forest: _Forest) -> TracedCall:
    params = _params(span)
    asked = span.text("gen_ai.request.model") or as_text(params.pop("model", None)) or None
    own: dict[str, Any] = {name: span.flag(f"ctxhealth.{name}") for name in names.STEP_FLAGS}
    own |= {name: span.count(f"ctxhealth.{name}") for name in names.STEP_COUNTS}
    own["partial"] |= request.partial
    own["delegated"] |= any(_kind(each) == "tool" for each in forest.ancestors(span))
    step = Step(
        number=span.count(names.STEP) or 0,
        request=History(request.messages),
        reply=contents.reply(span),
        tools=contents.tools(span),
        params=params,
        framework=span.text(names.FRAMEWORK) or "otlp",
        agent=forest.agent(span),
        model=span.text("gen_ai.response.model", "llm.model_name") or asked,
        usage=_usage(span),
        cost_usd=span.number(names.COST),
        error=span.error,
        started_at=span.started_at,
        duration_ms=span.duration_ms,
        **own,
    )
    provider = span.text("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system")
    return TracedCall(
        id=f"{span.trace_id}-{span.id}",
        step=step,
        asked_model=asked,
        provider=provider and provider.lower(),
        branch=span.trace_id,
    )


def _params(span: Span) -> dict[str, Any]:
    given = span.data("llm.invocation_parameters")
    params = {key: value for key, value in given.items() if key != "tools"} if isinstance(given, dict) else {}
    for name in names.PARAMS:
        if (number := span.number(f"gen_ai.request.{name}")) is not None:
            params[name] = int(number) if number.is_integer() else number
    return params


def _usage(span: Span) -> Usage:
    usage = Usage(**{field: span.count(*spellings) for field, spellings in names.USAGE.items()})
    cache = (usage.cached_tokens or 0) + (usage.cache_write_tokens or 0)
    # The input count should include the cache, and some instrumentations pass on one that does not.
    if usage.input_tokens is not None and usage.input_tokens < cache:
        return replace(usage, input_tokens=usage.input_tokens + cache)
    return usage


def _tool(span: Span, agent: str | None) -> TracedTool:
    def content(*keys: str) -> str | None:
        values = (span.attributes.get(key) for key in keys)
        return next((as_text(value) for value in values if value not in (None, HIDDEN)), None)

    call_id = span.text("gen_ai.tool.call.id", "tool_call.id", "tool.id")
    output = content("gen_ai.tool.call.result", "output.value")
    return TracedTool(
        id=f"{span.trace_id}-{span.id}",
        name=span.text("gen_ai.tool.name", "tool.name") or span.name,
        call_id=call_id,
        arguments=content("gen_ai.tool.call.arguments", "input.value"),
        result=None if output is None else Message("tool", (ToolResult(call_id or "", (Text(output),)),)),
        error=span.error,
        agent=agent,
        started_at=span.started_at,
        duration_ms=span.duration_ms,
    )


def _finding(span: Span) -> Iterator[Finding]:
    """Nothing if a processor on the way removed what makes it one."""
    fields: dict[str, Any] = {name: span.text(f"ctxhealth.finding.{name}") or "" for name in names.FINDING_TEXTS}
    fields |= {name: span.count(f"ctxhealth.finding.{name}") for name in names.FINDING_COUNTS}
    if fields["kind"] and fields["severity"] in tuple(Severity):
        yield Finding(step=span.count(names.STEP) or 0, agent=span.text(*_AGENT), **fields)
