"""What CrewAI's events carry, as OpenAI chat messages and options."""

from __future__ import annotations

import ast
import functools
import json
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from crewai.events.types.llm_events import LLMCallCompletedEvent, LLMCallStartedEvent, LLMCallType
from crewai.events.types.tool_usage_events import ToolUsageStartedEvent
from crewai.utilities.agent_utils import extract_tool_call_info
from crewai.utilities.i18n import I18N_DEFAULT
from crewai.utilities.serialization import to_serializable

from ctxhealth.runtime.snapshots import copy_of, mirror_of

if TYPE_CHECKING:
    from ctxhealth.runtime.guarding import Turn

# CrewAI's notes to its own providers, which take them off before sending.
_NOT_SENT = frozenset({"cache_breakpoint", "raw_tool_call_parts", "files"})
_OPTIONS = ("model", "temperature", "top_p", "max_tokens", "seed", "frequency_penalty", "presence_penalty", "n")
# Deeper than any limit that is meant to be reached.
_PROBE_DEPTH = 32
# CrewAI adds this to one result of a loop, which would make that result look like progress.
_REPEAT_WARNING = re.compile(r"\n\nYou have called '[^\n]{1,200}' with the same arguments \d+ times in a row[^\n]*\Z")


class CrewAIError(Exception):
    """A failure that CrewAI reported in words only."""


@dataclass
class Given:
    """A message as a model object was given it, which unlike an event's needs no restoring."""

    message: dict[str, Any]


def _repr_depth() -> int:
    """Events hold the `repr` of whatever is nested this deep, which includes a tool call's name and arguments."""
    probe: Any = None
    for _ in range(_PROBE_DEPTH):
        probe = [probe]
    probe, depth = to_serializable(probe), 0
    while isinstance(probe, list):
        probe, depth = probe[0], depth + 1
    return depth if isinstance(probe, str) else sys.maxsize


_REPR_DEPTH = _repr_depth()


def listed(messages: Any) -> list[dict[str, Any]]:
    return [{"role": "user", "content": messages}] if isinstance(messages, str) else messages or []


def asks_for_summary(messages: list[dict[str, Any]]) -> bool:
    """After an overflow, CrewAI summarises with no event to say so."""
    return bool(messages) and messages[0].get("content") == I18N_DEFAULT.slice("summarizer_system_message")


def split_demand(messages: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Sets apart CrewAI's closing demand for a final answer, which a guard would take for a person stepping in."""
    if messages and messages[-1].get("content") == I18N_DEFAULT.errors("force_final_answer").rstrip():
        return messages[:-1], messages[-1:]
    return messages, []


def freeze(message: Any) -> tuple[object, object]:
    """Restoring happens here, so that it is done once for each message and not once for each request."""
    if isinstance(message, Given):
        sent = _sent_part(message.message)
        mirror = {"message": message.message | mirror_of(sent)}
        if isinstance(content := sent.get("content"), str):
            sent["content"] = _REPEAT_WARNING.sub("", content)
        return mirror, copy_of(sent)
    return mirror_of(message), _restored(_sent_part(message), 1, _literal)


def as_sent(turn: Turn, given: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A guarded request. An edited message keeps its cache marker and its files."""
    sources = {
        id(entry.items[0]): given[entry.source] for entry in turn.entries if entry.items and entry.source is not None
    }
    return [
        item.message if isinstance(item, Given) else _with_notes(item, sources.get(id(item), {})) for item in turn.items
    ]


def _sent_part(message: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in message.items() if key not in _NOT_SENT}


def _with_notes(item: dict[str, Any], source: dict[str, Any]) -> dict[str, Any]:
    notes = {key: value for key, value in source.items() if key in _NOT_SENT}
    if item.get("tool_calls") != source.get("tool_calls"):
        # These would be sent in place of the edited calls.
        notes.pop("raw_tool_call_parts", None)
    return {"content": None} | item | notes


def options_of(event: LLMCallStartedEvent) -> dict[str, Any]:
    options = {key: getattr(event, key) for key in _OPTIONS}
    options |= {"stop": event.stop_sequences, "tools": _restored(event.tools, 0, _schema_literal) or None}
    return {key: value for key, value in options.items() if value is not None}


def reply_of(event: LLMCallCompletedEvent) -> dict[str, Any] | None:
    response = event.response
    if isinstance(response, list) and response and all(calls := [_tool_call(item) for item in response]):
        return {"role": "assistant", "content": None, "tool_calls": calls}
    # A model object that was given functions runs one itself, and reports its result in place of the reply.
    if response is None or event.call_type is LLMCallType.TOOL_CALL:
        return None
    return {"role": "assistant", "content": response if isinstance(response, str) else json.dumps(response)}


def usage_of(event: LLMCallCompletedEvent) -> dict[str, Any] | None:
    """CrewAI has already added the cached tokens to the input, for the providers that count them apart."""
    usage = event.usage or {}
    sent = _first(usage, "prompt_tokens", "input_tokens", "prompt_token_count", "inputTokens")
    if sent is None:
        return None
    details = {
        "cached_tokens": usage.get("cached_prompt_tokens"),
        "cache_write_tokens": usage.get("cache_creation_tokens"),
    }
    return {
        "prompt_tokens": sent,
        "completion_tokens": _first(usage, "completion_tokens", "output_tokens", "outputTokens"),
        "prompt_tokens_details": details,
    }


def call_id_of(event: ToolUsageStartedEvent, asked: list[dict[str, Any]]) -> str | None:
    """Takes the event's call out of `asked`. Without its id, it could be mistaken for another agent's equal call."""
    for call in asked[:]:
        # The arguments may not be JSON, and a parallel tool's thread may have taken the call.
        with suppress(ValueError):
            if (call["function"]["name"], json.loads(call["function"]["arguments"])) == (
                event.tool_name,
                event.tool_args,
            ):
                asked.remove(call)
                return str(call["id"])
    return None


def error_of(reported: object) -> BaseException:
    """Most events keep only an error's text, but are emitted while the exception itself is being handled."""
    if isinstance(reported, BaseException):
        return reported
    handled = sys.exception()
    return handled if handled is not None and str(handled) in str(reported) else CrewAIError(reported)


def _tool_call(item: object) -> dict[str, Any] | None:
    """The call as CrewAI will put it into the next request."""
    if not isinstance(item, dict):
        return None
    # Anthropic's blocks were objects, and an object uses up one more level than a dict does.
    fields = _restored(item, 2 if item.get("type") == "tool_use" else 1, _literal)
    call_id, name, arguments = extract_tool_call_info(fields) or ("", "", "")
    function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    return {"id": call_id, "type": "function", "function": function} if name else None


def _first(usage: Mapping[str, Any], *keys: str) -> object:
    return next((usage[key] for key in keys if usage.get(key) is not None), None)


def _restored(value: Any, depth: int, read: Callable[[str], object]) -> Any:
    if isinstance(value, dict):
        return {key: _restored(item, depth + 1, read) for key, item in value.items()}
    if isinstance(value, list):
        return [_restored(item, depth + 1, read) for item in value]
    return read(value) if depth == _REPR_DEPTH and isinstance(value, str) else value


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return text


# Every request repeats the same schemas.
_schema_literal = functools.lru_cache(maxsize=1_024)(_literal)
