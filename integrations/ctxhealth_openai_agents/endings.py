"""How a call ended, for a filter, which hears only of requests.

With tracing on, the call's span says so. Without, the span of its turn still gets the usage, once the turn is over.
"""

from __future__ import annotations

import asyncio
import weakref
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agents.tracing import Span, Trace, TracingProcessor, add_trace_processor, get_current_span, get_trace_processors

from ctxhealth.formats.replies import read_reply
from ctxhealth.runtime.guarding import Turn
from ctxhealth.runtime.runs import harmless
from ctxhealth_openai_agents.attempts import Attempt, Site, current, is_traced
from ctxhealth_openai_agents.calls import CHAT, error_of, read_call
from ctxhealth_openai_agents.processor import _interruption
from ctxhealth_openai_agents.usage import UsageReader, usage_from

# Oldest first, so a call comes before those that its tools make.
_waiting: dict[FilteredAttempt, None] = {}


class FilteredAttempt(Attempt):
    """Ends itself."""

    def __init__(self, site: Site, turn: Turn, options: Mapping[str, Any]) -> None:
        super().__init__(site, turn, options)
        around = get_current_span()
        self._turn = around.span_data if around else None
        # A turn's usage includes that of the agents which it runs as tools.
        self._delegated: Counter[str] = Counter()
        self._loop = asyncio.get_running_loop()
        _waiting[self] = None
        if around:
            weakref.finalize(around, self._end_soon).atexit = False
            if is_traced(around):
                _listen()

    def is_over(self) -> bool:
        around = self.around()
        return around is None or around is get_current_span() or getattr(self._turn, "usage", None) is not None

    @harmless
    def end(self) -> None:
        try:
            del _waiting[self]
        except KeyError:
            return
        for inner in [each for each in _waiting.copy() if each.site.caller is self]:
            inner.end()
        total = Counter(getattr(self._turn, "usage", None) or {})
        if isinstance(self.site.caller, FilteredAttempt):
            self.site.caller._delegated += total
        if self.open:
            own = total - self._delegated
            details = {
                "cached_tokens": own["cached_input_tokens"],
                "cache_write_tokens": own["cache_write_input_tokens"],
            }
            self.returned(None, usage_from({**own, "input_tokens_details": details}))
            self.site.leave()

    def _end_soon(self) -> None:
        """The collector may call this while any lock is held."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self.end)


def settle() -> None:
    """End the calls that are over, so that a limit knows what they cost."""
    for attempt in _waiting.copy():
        if attempt.is_over():
            attempt.end()


class _Listener(TracingProcessor):
    """Ignores every span but those of filtered calls."""

    def __init__(self) -> None:
        self._usage = UsageReader()

    @harmless
    def on_span_start(self, span: Span[Any]) -> None:
        # The SDK's own retry, which passes no filter.
        if (attempt := _shown_by(span)) and not attempt.open:
            attempt.begin()

    @harmless
    def on_span_end(self, span: Span[Any]) -> None:
        if (attempt := _shown_by(span)) is None:
            return
        call, usage = read_call(span.span_data), self._usage.read(span.span_data)
        if error := error_of(span) or (None if call.reply or span.span_data.usage else _interruption()):
            attempt.failed(error, usage)
        else:
            reply = read_reply(call.reply, format=CHAT).message if call.format == CHAT else call.reply
            attempt.returned(reply, usage, call.options.get("model"))
        attempt.site.leave()

    def on_trace_start(self, trace: Trace) -> None: ...

    def on_trace_end(self, trace: Trace) -> None: ...

    def force_flush(self) -> None: ...

    def shutdown(self) -> None: ...


_listener = _Listener()


def _listen() -> None:
    """Checked at every call, since `set_trace_processors` may have taken it out."""
    with suppress(NotImplementedError):
        if _listener not in get_trace_processors():
            add_trace_processor(_listener)


def _shown_by(span: Span[Any]) -> FilteredAttempt | None:
    attempt = current.get()
    return attempt if isinstance(attempt, FilteredAttempt) and attempt.is_shown_by(span) else None
