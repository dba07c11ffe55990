"""The trace processor."""

from __future__ import annotations

import functools
import sys
from asyncio import CancelledError
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from agents.tracing import (
    AgentSpanData,
    FunctionSpanData,
    GenerationSpanData,
    ResponseSpanData,
    Span,
    Trace,
    TracingProcessor,
    get_current_span,
)

from ctxhealth.model.finding import Finding
from ctxhealth.model.settings import Settings
from ctxhealth.plugins.faults import logger
from ctxhealth.runtime import claims, runs
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.offers import Speaker
from ctxhealth.runtime.runs import harmless
from ctxhealth.runtime.scope import Tags
from ctxhealth.sessions.stores import StoreChoice
from ctxhealth_openai_agents.attempts import current, is_recorded
from ctxhealth_openai_agents.calls import FORMATS, error_of, read_call
from ctxhealth_openai_agents.tree import Node, SpanTree
from ctxhealth_openai_agents.usage import UsageReader

# The model calls in flight that a processor will record.
_awaited: WeakSet[Span[Any]] = WeakSet()
# The monitor knows a call's key only while its record is held, and a second processor comes after the first is done.
_recorded: WeakKeyDictionary[Span[Any], list[runs.Span]] = WeakKeyDictionary()


class ContextHealthProcessor(TracingProcessor):
    """Records every model call and tool call of the SDK's traced runs, and reports what is wrong in them.

    `set_trace_processors([processor])` also ends the SDK's upload of traces; `add_trace_processor(processor)` leaves
    it on. One processor serves any number of runs at once. `capture` is "redacted", "full" or "metadata".
    """

    def __init__(
        self,
        *,
        session_id: object = None,
        agent: str | None = None,
        tags: Tags = None,
        store: StoreChoice = None,
        capture: str | None = None,
        on_finding: Callable[[Finding], object] | None = None,
        settings: Settings | None = None,
    ) -> None:
        monitor = functools.partial(
            Monitor,
            framework="openai-agents",
            session_id=session_id,
            agent=agent,
            tags=tags,
            store=store,
            capture=capture,
            on_finding=on_finding,
            settings=settings,
        )
        self._tree = SpanTree({format: monitor(format=format) for format in FORMATS})
        self._usage = UsageReader()
        self._warned = False

    @harmless
    def on_trace_start(self, trace: Trace) -> None:
        self._tree.enter_trace(trace)

    @harmless
    def on_trace_end(self, trace: Trace) -> None:
        self._tree.leave_trace(trace)

    @harmless
    def on_span_start(self, span: Span[Any]) -> None:
        self._tree.enter(span)
        # A guard's call has been recorded before it was sent.
        if (guarded := self._tree.get(span)) and is_recorded(span, guarded.root.run.location):
            self._tree.leave(span)
            return
        if isinstance(span.span_data, GenerationSpanData | ResponseSpanData):
            _awaited.add(span)
            # A guard's call that is recorded in another store is not to be guarded again.
            if (node := self._tree.get(span)) and not ((attempt := current.get()) and attempt.is_shown_by(span)):
                node.offer = node.root.run.offer(Speaker(**node.place._asdict()), span.span_id)

    @harmless
    def on_function_tool_call_id(self, span: Span[FunctionSpanData], call_id: str) -> None:
        if node := self._tree.get(span):
            node.call_id = call_id

    @harmless
    def on_span_end(self, span: Span[Any]) -> None:
        if (node := self._tree.get(span)) is None:
            return
        try:
            if isinstance(span.span_data, GenerationSpanData | ResponseSpanData):
                self._model_call(span, node)
            elif isinstance(span.span_data, FunctionSpanData):
                _tool_call(span, node)
            elif isinstance(span.span_data, AgentSpanData) and not node.place.lane:
                node.root.error = error_of(span) or node.root.error
        finally:
            self._tree.leave(span)

    def force_flush(self) -> None:
        """Does not wait, since the SDK may call this on an event loop. `ctxhealth.flush()` does."""

    def shutdown(self) -> None:
        """The recorder is shared, and empties its queue when the process exits."""

    def _model_call(self, span: Span[Any], node: Node) -> None:
        if node.offer and node.offer.close(answered=not span.error):
            return
        call, place = read_call(span.span_data), node.place
        run = node.root.run = node.root.runs[call.format]
        record = run.model_call(
            call.messages or (),
            call.options,
            agent=place.agent,
            delegated=place.delegated,
            lane=place.lane,
            branch=place.branch,
            key=span.span_id,
            exclusive=False,
            content_hidden=call.messages is None,
            started_at=node.started_at,
        )
        _recorded.setdefault(span, []).append(record)
        if error := error_of(span) or (None if call.reply or span.span_data.usage else _interruption()):
            record.failed(error, usage=self._usage.read(span.span_data))
            return
        record.returned(call.reply, usage=self._usage.read(span.span_data))
        if call.messages is None and not self._warned:
            self._warned = True
            logger.warning(
                "ctxhealth: cannot see content, as the Agents SDK's traces hold none (trace_include_sensitive_data is "
                "off). Usage is recorded, but no fault can be found."
            )


def _tool_call(span: Span[FunctionSpanData], node: Node) -> None:
    data, error = span.span_data, error_of(span)
    # A call that awaits approval looks like one that returned None. If it ran, the next request has its result.
    if data.input is not None and data.output is None and not error:
        return
    record = node.root.run.tool_call(
        data.name,
        data.input or "",
        call_id=node.call_id,
        agent=node.place.agent,
        delegated=node.place.delegated,
        key=span.span_id,
        started_at=node.started_at,
    )
    _recorded.setdefault(span, []).append(record)
    if error:
        record.failed(error)
    else:
        record.returned("" if data.output is None else data.output)


def _interruption() -> BaseException | None:
    """The SDK notes no error on a cancelled call, but ends its span while the exception passes."""
    passing = sys.exception()
    return passing if isinstance(passing, CancelledError | GeneratorExit | KeyboardInterrupt) else None


def _will_record() -> bool:
    span = get_current_span()
    return span is not None and span in _awaited and span.ended_at is None


claims.claimants.append(_will_record)
