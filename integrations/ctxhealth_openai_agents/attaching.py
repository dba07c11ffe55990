"""The processor that `start()` adds and `stop()` takes away."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agents.tracing import Span, Trace, add_trace_processor, remove_trace_processor

from ctxhealth.runtime.runs import harmless
from ctxhealth_openai_agents.processor import ContextHealthProcessor


class _Attached(ContextHealthProcessor):
    """Once stopped, it stays until the calls in flight have ended, since nothing else will record them."""

    _stopped = False

    def stop(self) -> None:
        self._stopped = True
        self._leave_if_done()

    def on_trace_start(self, trace: Trace) -> None:
        if not self._stopped:
            super().on_trace_start(trace)

    def on_span_start(self, span: Span[Any]) -> None:
        if not self._stopped:
            super().on_span_start(span)

    def on_span_end(self, span: Span[Any]) -> None:
        super().on_span_end(span)
        self._leave_if_done()

    @harmless
    def _leave_if_done(self) -> None:
        if self._stopped and not self._tree.has_calls():
            self._tree.close()
            # A host's own trace provider need not support removal. There we stay, and ignore everything.
            with suppress(NotImplementedError):
                remove_trace_processor(self)


def attach(**options: Any) -> Callable[[], None]:
    processor = _Attached(**options)
    add_trace_processor(processor)
    return processor.stop
