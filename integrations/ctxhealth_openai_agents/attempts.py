"""The record of a guarded model call. It is made before the call is sent, so a processor has to leave it out."""

from __future__ import annotations

import asyncio
import functools
import weakref
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from agents.tracing import GenerationSpanData, ResponseSpanData, Span, get_current_span

from ctxhealth.repair.policy import Guard
from ctxhealth.runtime import claims
from ctxhealth.runtime.guarding import Turn, review
from ctxhealth.runtime.runs import Run
from ctxhealth_openai_agents.tree import Place

MODEL_SPANS = GenerationSpanData, ResponseSpanData


class Site(NamedTuple):
    """Where a call is recorded. A run that is not `shared` with a processor lasts for that call only."""

    run: Run
    place: Place
    shared: bool
    # The call whose tool runs this agent, where no processor knows.
    caller: Attempt | None = None

    def review(self, guard: Guard, items: Sequence[object], options: Mapping[str, Any]) -> Turn:
        place = self.place
        return review(guard, self.run, items, options, agent=place.agent, lane=place.lane, branch=place.branch)

    def leave(self) -> None:
        if not self.shared:
            self.run.end()


class Attempt:
    """Begins on creation, and is the `current` one of this context from then on."""

    def __init__(self, site: Site, turn: Turn, options: Mapping[str, Any]) -> None:
        self.site, place, around = site, site.place, get_current_span()
        self._record = functools.partial(
            site.run.model_call,
            turn.items,
            {**options, **turn.options},
            agent=place.agent,
            delegated=place.delegated,
            lane=place.lane,
            branch=place.branch,
            exclusive=False,
        )
        # Weak, as a context outlives its run, and the end of this span may be the only sign that a call is over.
        self.around = weakref.ref(around) if around else lambda: None
        self.task = weakref.ref(task) if (task := asyncio.current_task()) else lambda: None
        self._parent_id = around.span_id if around and is_traced(around) else None
        self.begin()
        current.set(self)

    def begin(self) -> None:
        self._span, self.open = self._record(), True

    def is_shown_by(self, span: Span[Any]) -> bool:
        return isinstance(span.span_data, MODEL_SPANS) and span.parent_id == self._parent_id

    def returned(self, reply: object, usage: object, model: str | None = None) -> None:
        self.open = False
        self._span.returned(reply, usage=usage, model=model)

    def failed(self, error: BaseException, usage: object = None) -> None:
        self.open = False
        self._span.failed(error, usage=usage)


current: ContextVar[Attempt | None] = ContextVar("ctxhealth_openai_agents_attempt", default=None)


def is_traced(span: Span[Any]) -> bool:
    """With tracing disabled the SDK still opens spans, but does not start them."""
    return span.started_at is not None


def is_recorded(span: Span[Any], location: str) -> bool:
    attempt = current.get()
    return attempt is not None and attempt.is_shown_by(span) and attempt.site.run.location == location


def _is_in_flight() -> bool:
    attempt, span = current.get(), get_current_span()
    return attempt is not None and attempt.open and span is not None and attempt.is_shown_by(span)


claims.claimants.append(_is_in_flight)
