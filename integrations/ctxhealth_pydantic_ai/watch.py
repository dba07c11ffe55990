"""One agent run, as it is reported to the monitor."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from pydantic_ai.messages import ModelMessage, ToolCallPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from ctxhealth.repair.policy import Guard
from ctxhealth.runtime.guarding import Turn, review
from ctxhealth.runtime.runs import Run, Span, harmless
from ctxhealth.runtime.snapshots import mirror_of, unchanged
from ctxhealth_pydantic_ai.requests import Preamble, items_of, preamble_of
from ctxhealth_pydantic_ai.rewriting import Request, rewritten

T = TypeVar("T")
# With one of these, the model class sends only what is new, and the provider keeps the rest.
_SERVER_HISTORY = ("openai_previous_response_id", "openai_conversation_id", "anthropic_previous_message_id")


class Caller(NamedTuple):
    """The tool call that an agent is run from. `lane` is the agents and tools that led to it."""

    session_id: str
    tool: str
    call_id: str
    lane: tuple[str | None, ...]


caller: ContextVar[Caller | None] = ContextVar("ctxhealth_pydantic_ai_caller", default=None)


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    before = variable.get()
    variable.set(value)
    try:
        yield
    finally:
        # No token: an abandoned run may be closed in another context than the one it began in.
        variable.set(before)


@dataclass(slots=True)
class Watch:
    """Two capabilities on one run are handed the same objects, whose ids are the keys that make them record once."""

    run: Run
    agent: str | None
    caller: Caller | None
    _last: tuple[Model, object, Preamble] | None = None

    @harmless
    def model_call(
        self,
        model: Model,
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> Span:
        instructions, options = self._preamble(model, settings, parameters)
        return self.run.model_call(
            items_of(messages, instructions),
            options,
            agent=self.agent,
            delegated=self.caller is not None,
            provider=model.system,
            lane=self.caller and self.caller.lane,
            branch=self.caller and self.caller.call_id,
            key=(__name__, id(messages)),
            exclusive=False,
        )

    def review(self, guard: Guard, model: Model, request: Request) -> Turn:
        instructions, options = self._preamble(model, request.settings, request.parameters)
        if any(map(options.get, _SERVER_HISTORY)):
            options = options | {"previous_response_id": "the model's own"}
        return review(
            guard,
            self.run,
            items_of(request.messages, instructions),
            options,
            agent=self.agent,
            provider=model.system,
            lane=self.caller and self.caller.lane,
            branch=self.caller and self.caller.call_id,
        )

    def as_guarded(self, model: Model, request: Request, turn: Turn | None) -> Request:
        if turn is None or not turn.changed:
            return request
        return rewritten(request, self._preamble(model, request.settings, request.parameters).instructions, turn.items)

    @harmless
    def tool_call(self, call: ToolCallPart) -> Span:
        return self.run.tool_call(
            call.tool_name,
            call.args or {},
            call_id=call.tool_call_id,
            agent=self.agent,
            delegated=self.caller is not None,
            key=(__name__, id(call)),
        )

    def as_caller(self, call: ToolCallPart) -> Caller:
        lane = (*(self.caller.lane if self.caller else ()), self.agent, call.tool_name)
        return Caller(self.run.session_id, call.tool_name, call.tool_call_id, lane)

    def _preamble(self, model: Model, settings: ModelSettings | None, parameters: ModelRequestParameters) -> Preamble:
        """Adapting every tool's schema is slow, and seldom gives anything new within a run."""
        given = [settings, parameters]
        if not (self._last and self._last[0] is model and unchanged(given, self._last[1])):
            self._last = model, mirror_of(given), preamble_of(model, settings, parameters)
        return self._last[2]
