"""Turns what a guard decided back into the arguments of a model's request. The run's own objects are not changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from pydantic_ai.messages import InstructionPart, ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings


class Request(NamedTuple):
    messages: list[ModelMessage]
    settings: ModelSettings | None
    parameters: ModelRequestParameters


def rewritten(request: Request, instructions: InstructionPart | None, items: Sequence[Any]) -> Request:
    """`items` are those of `items_of`, with whole messages in place of any that were edited or added."""
    messages, parameters = list(_regrouped(request.messages, items)), request.parameters
    edited = next((item.instructions for item in items if isinstance(item, ModelRequest) and item.instructions), None)
    if instructions and edited:
        own = parameters.instruction_parts or []
        # What the model class adds to the agent's instructions, it will add again.
        added = instructions.content.removeprefix(InstructionPart.join(own) or "")
        part = InstructionPart(edited.removesuffix(added), dynamic=any(each.dynamic for each in own))
        parameters = replace(parameters, instruction_parts=[part])
    return Request(messages, request.settings, parameters)


def takes_text(parameters: ModelRequestParameters) -> bool:
    """Whether plain words can be the run's output. In the other modes, text has to be JSON."""
    return parameters.allow_text_output and parameters.output_mode in ("text", "tool")


def _regrouped(given: Sequence[ModelMessage], items: Sequence[Any]) -> Iterator[ModelMessage]:
    holders = {id(part): message for message in given if isinstance(message, ModelRequest) for part in message.parts}
    history = (item for item in items if not isinstance(item, InstructionPart))
    for are_responses, group in groupby(history, lambda item: isinstance(item, ModelResponse)):
        if are_responses:
            yield from group
        elif parts := [part for item in group for part in (item.parts if isinstance(item, ModelRequest) else [item])]:
            holder = next((holders[id(part)] for part in parts if id(part) in holders), None)
            yield replace(holder, parts=parts) if holder else ModelRequest(parts)
