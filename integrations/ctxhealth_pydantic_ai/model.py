"""The wrapper around the model that serves an attempt. Only here is a request final, and each retry a call."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from ctxhealth.model.errors import InputError, RunHalted
from ctxhealth.repair.policy import Guard, closing_words
from ctxhealth.runtime import claims
from ctxhealth.runtime.aside import aside
from ctxhealth.runtime.guarding import Turn
from ctxhealth.runtime.runs import Span, harmless
from ctxhealth_pydantic_ai.requests import sent_form, usage_of
from ctxhealth_pydantic_ai.rewriting import Request, takes_text
from ctxhealth_pydantic_ai.watch import Watch


class StreamLeftError(Exception):
    """Only ever recorded, not raised."""


class WatchedModel(WrapperModel):
    """Each attempt deletes its span, which a traceback would keep alive to be mistaken for that of a retry."""

    def __init__(self, wrapped: Model, watch: Watch, guard: Guard | None) -> None:
        super().__init__(wrapped)
        self._watch = watch
        self._guard: Guard | None = guard
        # Of two capabilities on one run the outer records, so it has to be the one that guards.
        inner = wrapped
        while isinstance(inner, WrapperModel):
            if isinstance(inner, WatchedModel) and inner._guard:
                if self._guard not in (None, inner._guard):
                    raise InputError("this run has two different guards; give it one", "guard")
                self._guard, inner._guard = inner._guard, None
            inner = inner.wrapped

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        request = Request(messages, model_settings, model_request_parameters)
        try:
            turn = await self._review(request)
            while True:
                try:
                    return await self._attempt(self._watch.as_guarded(self.wrapped, request, turn))
                except Exception as error:
                    if turn is None or not await aside(turn.repair, error):
                        raise
        except RunHalted as halt:
            return self._stop(halt, request)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        request = Request(messages, model_settings, model_request_parameters)
        async with AsyncExitStack() as stack:
            yield await self._open(stack, request, run_context)

    async def _open(
        self, stack: AsyncExitStack, request: Request, run_context: RunContext[Any] | None
    ) -> StreamedResponse:
        """Only a stream that fails to open is sent again: the host has seen nothing of it."""
        try:
            turn = await self._review(request)
            while True:
                try:
                    guarded = self._watch.as_guarded(self.wrapped, request, turn)
                    return await stack.enter_async_context(self._streamed_attempt(guarded, run_context))
                except Exception as error:
                    if turn is None or not await aside(turn.repair, error):
                        raise
        except RunHalted as halt:
            last = self._stop(halt, request)
            return CompletedStreamedResponse(last, model_request_parameters=request.parameters, replay_events=True)

    async def _review(self, request: Request) -> Turn | None:
        return await aside(self._watch.review, self._guard, self.wrapped, request) if self._guard else None

    def _stop(self, halt: RunHalted, request: Request) -> ModelResponse:
        if self._guard and takes_text(request.parameters) and (words := closing_words(self._guard, halt)):
            return ModelResponse([TextPart(words)], finish_reason="stop")
        raise halt

    async def _attempt(self, request: Request) -> ModelResponse:
        span = self._watch.model_call(self.wrapped, *request) or Span()
        try:
            with _claimed():
                response = await self.wrapped.request(*request)
        except BaseException as error:
            span.failed(error)
            raise
        else:
            _returned(span, response)
            return response
        finally:
            del span

    @asynccontextmanager
    async def _streamed_attempt(
        self, request: Request, run_context: RunContext[Any] | None
    ) -> AsyncGenerator[StreamedResponse]:
        span = self._watch.model_call(self.wrapped, *request) or Span()
        try:
            async with AsyncExitStack() as stack:
                # Only while it opens: the host reads the stream in this context, and may make calls of its own.
                with _claimed():
                    stream = await stack.enter_async_context(self.wrapped.request_stream(*request, run_context))
                try:
                    yield stream
                finally:
                    _stream_ended(span, stream)
        except GeneratorExit:
            raise
        except BaseException as error:
            span.failed(error)
            raise
        finally:
            span.failed(StreamLeftError("the stream was not read to its end"))
            del span


@contextmanager
def _claimed() -> Iterator[None]:
    claim = claims.claim()
    try:
        yield
    finally:
        claim.open = False


@harmless
def _returned(span: Span, response: ModelResponse) -> None:
    span.returned(sent_form(response), usage=usage_of(response), model=response.model_name)


@harmless
def _stream_ended(span: Span, stream: StreamedResponse) -> None:
    response = stream.get()
    if response.state in ("complete", "suspended"):
        _returned(span, response)
