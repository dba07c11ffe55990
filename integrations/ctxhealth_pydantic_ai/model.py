"""The wrapper around the model that serves an attempt. Only here is a request final, and each retry a call."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from ctxhealth.runtime import claims
from ctxhealth.runtime.runs import Span, harmless
from ctxhealth_pydantic_ai.requests import sent_form, usage_of
from ctxhealth_pydantic_ai.watch import Watch


class StreamLeftError(Exception):
    """Only ever recorded, not raised."""


class WatchedModel(WrapperModel):
    """Each method deletes its span, which a traceback would keep alive to be mistaken for that of a retry."""

    def __init__(self, wrapped: Model, watch: Watch) -> None:
        super().__init__(wrapped)
        self._watch = watch

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        request = messages, model_settings, model_request_parameters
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
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        request = messages, model_settings, model_request_parameters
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
