"""What a request sends to the provider, without what stays in the process."""

from __future__ import annotations

import copy
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import datetime
from typing import Any, NamedTuple

from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from ctxhealth.formats.residue import Json
from ctxhealth.runtime.snapshots import mirror_of
from ctxhealth_pydantic_ai.decoding import json_form

# The host would otherwise get each of a model's warnings twice. The switch is private, so it may go.
_without_warnings = getattr(sys.modules.get("pydantic_ai._unsupported_settings"), "suppress_warnings", nullcontext)

# A model needs these to tell whether it may be sent its own thinking again, when a session is resumed.
_ORIGIN = ("model_name", "provider_name", "provider_url", "canonical_system", "provider_response_id")
_CHANGEABLE = frozenset({"content", "parts"})
# Settings of the client, which no model sees. Headers may hold credentials.
_NOT_SENT = ("extra_headers", "extra_query", "timeout")


class Preamble(NamedTuple):
    """All of a request but its history."""

    instructions: InstructionPart | None
    options: Json


class _Anything:
    """Stands in a mirror for a value that is not sent, such as a tool's metadata, so it is neither copied nor kept."""

    def __eq__(self, other: object) -> bool:
        return True

    def __hash__(self) -> int:
        return 0


_ANYTHING = _Anything()


def preamble_of(model: Model, settings: ModelSettings | None, parameters: ModelRequestParameters) -> Preamble:
    # The model's own last step: it adds its settings, adapts schemas and settles how output is asked for. If it
    # refuses the request, it does so again in the real call, and that is the step's error.
    with suppress(Exception), _without_warnings():
        settings, parameters = model.prepare_request(settings, parameters)
    options: Json = {key: value for key, value in (settings or {}).items() if not key.endswith(_NOT_SENT)}
    options["model"] = model.model_name
    options["tools"] = [
        {"name": tool.name, "description": tool.description or "", "parameters": tool.parameters_json_schema}
        for tool in parameters.declared_tool_defs.values()
    ] + [{"type": tool.kind} for tool in parameters.native_tools]
    if parameters.thinking is not None:
        options["thinking"] = parameters.thinking
    if parameters.output_mode == "native" and parameters.output_object:
        options["response_format"] = parameters.output_object.json_schema
    text = InstructionPart.join(parameters.instruction_parts or ())
    return Preamble(InstructionPart(text) if text else None, options)


def items_of(messages: Sequence[ModelMessage], instructions: InstructionPart | None) -> list[object]:
    """One item per message on the wire: each part of a request, each response, and the instructions."""
    items: list[object] = []
    for message in messages:
        items += message.parts if isinstance(message, ModelRequest) else (message,)
    if instructions:
        at = next((at for at, item in enumerate(items) if not isinstance(item, SystemPromptPart)), len(items))
        items.insert(at, instructions)
    return items


def freeze(message: Any) -> tuple[object, Json]:
    mirror = {
        key: mirror_of(value)
        if key in _CHANGEABLE
        else value
        if isinstance(value, str | datetime | None)
        else _ANYTHING
        for key, value in vars(message).items()
    }
    return mirror, sent_form(message)


def sent_form(item: Any) -> Json:
    """Without times and run ids, so that a message is stored once however often it is sent."""
    if isinstance(item, InstructionPart):
        return {"kind": "request", "parts": [], "instructions": item.content}
    if isinstance(item, ModelResponse):
        origin = {key: getattr(item, key) for key in _ORIGIN}
        return {"kind": "response", "parts": json_form(ModelResponse(item.parts))["parts"], **origin}
    if getattr(item, "metadata", None) is not None:
        item = copy.copy(item)
        item.metadata = None
    parts = json_form(ModelRequest([item]))["parts"]
    for part in parts:
        part.pop("timestamp", None)
        if part["part_kind"] == "user-prompt" and isinstance(part["content"], list):
            # A cache mark that moves on with the conversation changes nothing that the model reads.
            part["content"] = [one for one in part["content"] if isinstance(one, str) or one["kind"] != "cache-point"]
    return {"kind": "request", "parts": parts}


def result_form(call: ToolCallPart, output: object) -> Json:
    value = output.return_value if isinstance(output, ToolReturn) else output
    return sent_form(ToolReturnPart(call.tool_name, value, call.tool_call_id))


def usage_of(response: ModelResponse) -> Json | None:
    """PydanticAI counts zero where the provider said nothing."""
    usage = response.usage
    if not usage.input_tokens and not usage.output_tokens:
        return None
    cache = {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
    return {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "input_tokens_details": cache}
