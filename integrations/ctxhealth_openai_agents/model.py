"""The wrapper around a run's models. Unlike a filter, it sees errors and can answer in the model's place."""

from __future__ import annotations

import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from typing import Any, cast

from agents import (
    AgentOutputSchemaBase,
    Handoff,
    Model,
    ModelProvider,
    ModelResponse,
    ModelSettings,
    ModelTracing,
    Tool,
    Usage,
)
from agents.items import TResponseInputItem, TResponseStreamEvent
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.tracing import get_current_span
from openai.types import responses

from ctxhealth.model.errors import RunHalted
from ctxhealth.repair.policy import Guard, closing_words
from ctxhealth.runtime.aside import aside
from ctxhealth.runtime.guarding import Turn
from ctxhealth_openai_agents.attempts import Attempt, Site
from ctxhealth_openai_agents.endings import settle
from ctxhealth_openai_agents.requests import name_of, present, schemas_of
from ctxhealth_openai_agents.usage import usage_from

_SETTINGS = ("temperature", "top_p", "tool_choice", "parallel_tool_calls", "truncation")


class StreamLeftError(Exception):
    """Only ever recorded, not raised."""


class GuardedModel(Model):
    def __init__(self, wrapped: Model, guard: Guard, site_for: Callable[[str | None], Site]) -> None:
        self._wrapped, self._guard, self._site_for = wrapped, guard, site_for

    async def get_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff[Any, Any]],
        tracing: ModelTracing,
        **named: Any,
    ) -> ModelResponse:
        options = self._options(system_instructions, model_settings, [*tools, *handoffs], named)
        # By name, as the SDK passes them.
        named |= {"model_settings": model_settings, "tools": tools, "output_schema": output_schema}
        named |= {"handoffs": handoffs, "tracing": tracing}
        with self._site() as site:
            try:
                turn = await aside(site.review, self._guard, _listed(input), options)
                while True:
                    attempt = Attempt(site, turn, options)
                    try:
                        response = await self._wrapped.get_response(
                            system_instructions=_instructions(turn, options), input=turn.items, **named
                        )
                    except BaseException as error:
                        attempt.failed(error)
                        if not (isinstance(error, Exception) and await aside(turn.repair, error)):
                            raise
                    else:
                        attempt.returned({"output": response.output}, usage_from(response.usage))
                        return response
            except RunHalted as halt:
                return ModelResponse([_message(self._last_words(halt, output_schema))], Usage(), None)

    async def stream_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff[Any, Any]],
        tracing: ModelTracing,
        **named: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        options = self._options(system_instructions, model_settings, [*tools, *handoffs], named)
        rest = model_settings, tools, output_schema, handoffs, tracing
        with self._site() as site:
            try:
                turn, begun = await aside(site.review, self._guard, _listed(input), options), False
                while True:
                    attempt = Attempt(site, turn, options)
                    try:
                        stream = self._wrapped.stream_response(_instructions(turn, options), turn.items, *rest, **named)
                        async with aclosing(_recorded(stream, attempt)) as events:
                            async for event in events:
                                begun = True
                                yield event
                        return
                    except BaseException as error:
                        attempt.failed(error)
                        # What the host has seen of a reply cannot be taken back.
                        if begun or not (isinstance(error, Exception) and await aside(turn.repair, error)):
                            raise
            except RunHalted as halt:
                for event in _events(self._last_words(halt, output_schema), options.get("model", "")):
                    yield event

    def _options(
        self, instructions: str | None, settings: ModelSettings, tools: Sequence[object], named: dict[str, Any]
    ) -> dict[str, Any]:
        schemas = schemas_of(tools)
        return present(
            model=name_of(self._wrapped),
            instructions=instructions,
            tools=schemas + [{"type": getattr(tool, "name", "")} for tool in tools if not schemas_of([tool])],
            max_output_tokens=settings.max_tokens,
            previous_response_id=named.get("previous_response_id"),
            conversation=named.get("conversation_id"),
            **{key: getattr(settings, key) for key in _SETTINGS},
        )

    @contextmanager
    def _site(self) -> Iterator[Site]:
        settle()
        data = span.span_data if (span := get_current_span()) else None
        site = self._site_for(getattr(data, "agent_name", None) or getattr(data, "name", None))
        try:
            yield site
        finally:
            site.leave()

    def _last_words(self, halt: RunHalted, output_schema: AgentOutputSchemaBase | None) -> str:
        if (output_schema is None or output_schema.is_plain_text()) and (words := closing_words(self._guard, halt)):
            return words
        raise halt

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_wrapped"), name)


def _passed_on(name: str) -> property:
    return property(lambda self: getattr(self._wrapped, name))


# `__getattr__` does not reach the methods for which `Model` has a default, and each release has others.
for _name, _value in vars(Model).items():
    if callable(_value) and not _name.startswith("__") and _name not in vars(GuardedModel):
        setattr(GuardedModel, _name, _passed_on(_name))


class GuardedProvider(ModelProvider):
    def __init__(self, wrapped: ModelProvider, wrap: Callable[[Model], Model]) -> None:
        self._wrapped, self._wrap = wrapped, wrap

    def get_model(self, model_name: str | None) -> Model:
        return self._wrap(self._wrapped.get_model(model_name))

    async def aclose(self) -> None:
        await self._wrapped.aclose()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_wrapped"), name)


def _listed(input: str | list[TResponseInputItem]) -> Sequence[object]:
    return [{"role": "user", "content": input}] if isinstance(input, str) else input


def _instructions(turn: Turn, options: dict[str, Any]) -> str | None:
    return cast("str | None", (options | turn.options).get("instructions"))


async def _recorded(
    stream: AsyncIterator[TResponseStreamEvent], attempt: Attempt
) -> AsyncGenerator[TResponseStreamEvent]:
    done = []
    try:
        async for event in stream:
            if isinstance(event, responses.ResponseOutputItemDoneEvent):
                done.append(event.item)
            elif isinstance(event, responses.ResponseCompletedEvent):
                # Some servers leave the output out of the last event.
                attempt.returned({"output": event.response.output or done}, usage_from(event.response.usage))
            elif isinstance(event, responses.ResponseFailedEvent | responses.ResponseIncompleteEvent):
                attempt.failed(StreamLeftError(f"the stream ended with {event.type}"), usage_from(event.response.usage))
            yield event
        attempt.failed(StreamLeftError("the stream ended without a response"))
    finally:
        if close := getattr(stream, "aclose", None):
            await close()


def _message(words: str) -> responses.ResponseOutputMessage:
    text = responses.ResponseOutputText(type="output_text", text=words, annotations=[])
    return responses.ResponseOutputMessage(
        id=FAKE_RESPONSES_ID, type="message", role="assistant", status="completed", content=[text]
    )


def _events(words: str, model: str) -> Iterator[TResponseStreamEvent]:
    message = _message(words)
    yield responses.ResponseTextDeltaEvent(
        type="response.output_text.delta",
        delta=words,
        item_id=message.id,
        output_index=0,
        content_index=0,
        logprobs=[],
        sequence_number=0,
    )
    yield responses.ResponseOutputItemDoneEvent(
        type="response.output_item.done", item=message, output_index=0, sequence_number=1
    )
    response = responses.Response.model_construct(
        id=FAKE_RESPONSES_ID, object="response", created_at=time.time(), model=model, output=[message]
    )
    yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=2)
