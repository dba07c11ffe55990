"""LangChain's messages as a format. Only writing imports LangChain."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ctxhealth.formats.blocks import BY_NAME, Dialect, noted
from ctxhealth.formats.chat import ChatFormat, read_calls
from ctxhealth.formats.media import inline
from ctxhealth.formats.places import at, each, expected
from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.formats.porting import Limits, port
from ctxhealth.formats.provider import SPEAKERS, settled, wire_object, with_residue
from ctxhealth.formats.residue import Json, residue, restore
from ctxhealth.model.digest import digest
from ctxhealth.model.errors import InputError, describe
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Part, ToolCall, ToolResult

NAME = "langchain"

_CLASSES = {
    "human": "HumanMessage",
    "ai": "AIMessage",
    "system": "SystemMessage",
    "tool": "ToolMessage",
    "chat": "ChatMessage",
    "function": "FunctionMessage",
}
# A message's type is a short word, a chunk's is its class's name, and `dumpd` may give only the class's name.
_KINDS = {alias: kind for kind, name in _CLASSES.items() for alias in (kind, name, f"{name}Chunk")}
_TYPES = {"system": "system", "user": "human", "assistant": "ai", "tool": "human"}
_DEFAULTS: Json = {
    **dict.fromkeys(("id", "name", "usage_metadata", "artifact", "chunk_position")),
    **{key: [] for key in ("tool_calls", "invalid_tool_calls", "tool_call_chunks")},
    "additional_kwargs": {},
    "response_metadata": {},
    "status": "success",
}


def _spelling(media: Media) -> str:
    kind = media.kind if media.kind in ("image", "audio", "video") else "file"
    return f"{kind}_base64_mime_type" if inline(media.url) else f"{kind}_link"


_DIALECT = Dialect("text", "reasoning_text", "tool_call", _spelling)
_LIMITS = Limits(call_id=re.compile(r".+"), media=lambda media: media)


class LangChainFormat:
    """Reads message objects, their dict forms and `(role, content)` pairs. Always writes objects."""

    name = NAME

    def claims(self, item: object) -> bool:
        return _fields(item) is not None

    def decode(self, item: object) -> Message:
        fields = _fields(("human", item) if isinstance(item, str) else item)
        if fields is None and tag(fields_of(item)) == "remove":
            raise InputError("a RemoveMessage is an instruction to a graph, not a message")
        # LangChain takes OpenAI's dicts among its own messages.
        return ChatFormat().decode(item) if fields is None else message_from_fields(fields)

    def encode(self, messages: Sequence[Message]) -> Json:
        items: list[Json] = []
        for message in port(messages, NAME, _LIMITS):
            *others, last = _write(message)
            items += [*others, _without_stale_calls(restore(last, message.extra), message)]
        return {"messages": each("messages", _build, items)}

    def validate(self, messages: Sequence[Message]) -> list[str]:
        """The provider is unknown, so only the rules that all of them share."""
        return list(replace(_LIMITS, unique_ids=False).problems(messages))


def message_from_fields(fields: Mapping[str, Any]) -> Message:
    """A message from `vars(message)`, or from some of its keys. Only `type` is needed."""
    wire = {key: value for key, value in wire_object(fields).items() if key not in _DEFAULTS or value != _DEFAULTS[key]}
    wire.setdefault("content", "")
    kind, name = _KINDS.get(tag(wire)), tag(wire, "name") or None
    if kind is None:
        raise expected("the type of a LangChain message", wire.get("type"), "type")
    if kind in ("tool", "function"):
        # "success" is only the default, so it says no more than a format that has no flag.
        failed = wire.get("status") == "error" or None
        result = _DIALECT.read_result(wire.get("tool_call_id"), wire["content"], failed)
        message = Message("tool", (noted(result, {"$legacy": True} if kind == "function" else {}),), name, format=NAME)
    else:
        role = SPEAKERS.get(tag(wire, "role") if kind == "chat" else kind, "user")
        content, notes = _DIALECT.read_content(wire["content"])
        parts = _merge_calls(content, wire["content"], _read_calls(wire) if kind == "ai" else [])
        message = Message(settled(role, parts), parts, name, format=NAME, extra=notes)
        if "tool_call_chunks" in wire or "tool_calls" in fields_of(wire.get("additional_kwargs")):
            message = replace(message, extra={**notes, "$calls": _calls_digest(message)})
    return with_residue(message, wire, _write(message)[0])


def _fields(item: object) -> Mapping[str, Any] | None:
    """The flat fields of any of a message's forms, uncopied, or None for anything else."""
    if isinstance(item, tuple | list):
        known = len(item) == 2 and isinstance(item[0], str) and item[0] in SPEAKERS
        return {"type": _TYPES[SPEAKERS[item[0]]], "content": item[1]} if known else None
    fields = fields_of(item)
    kind = tag(fields)
    if kind == "constructor" and isinstance(path := fields.get("id"), list) and path:
        fields = {"type": path[-1], **fields_of(fields.get("kwargs"))}
    elif kind in _KINDS and "content" not in fields and isinstance(fields.get("data"), dict):
        fields = {"type": kind, **fields["data"]}
    known_kind = _KINDS.get(tag(fields))
    if known_kind is None or "content" not in fields or ("role" in fields and known_kind != "chat"):
        return None
    extras = getattr(item, "__pydantic_extra__", None)
    return {**fields, **extras} if extras else fields


def _read_calls(wire: Json) -> list[Part]:
    """In the order, and with the fallbacks, that LangChain sends them."""
    calls = _listed(wire, "tool_calls", "tool_call") + _listed(wire, "invalid_tool_calls", "invalid_tool_call")
    if calls:
        return calls
    raw = at("additional_kwargs", read_calls, dict(fields_of(wire.get("additional_kwargs"))))
    return [call if "$legacy" in call.extra else replace(call, extra={}) for call in raw]


def _listed(wire: Json, key: str, spelling: str) -> list[Any]:
    def read(call: object) -> Part | None:
        if not isinstance(call, dict):
            raise expected("a tool call", call)
        return _DIALECT.read_as(BY_NAME[spelling], call)

    if not isinstance(calls := wire.get(key), list | None):
        raise expected("a list of tool calls", calls, key)
    return each(key, read, calls or ())


def _merge_calls(content: list[Part], blocks: Any, calls: list[Part]) -> tuple[Part, ...]:
    """A block that repeats a listed call becomes a note on that call, so that the two are edited together."""
    parts: list[Part] = []
    unmatched = {index: call for index, call in enumerate(calls) if isinstance(call, ToolCall)}
    for position, part in enumerate(content):
        twin = next((n for n, call in unmatched.items() if isinstance(part, ToolCall) and call.id == part.id), None)
        if twin is None:
            parts.append(noted(part, {"$inline": True}) if isinstance(part, ToolCall | ToolResult) else part)
            continue
        call, spelling = unmatched.pop(twin), part.extra.get("$as", _DIALECT.call)
        extra = {**residue(blocks[position], BY_NAME[spelling].write(call)), "$as": spelling}
        calls[twin] = noted(call, {"$block": [position, extra]})
    return (*parts, *calls)


def _write(message: Message) -> list[Json]:
    """The fields that differ from their defaults. One set, unless an edit put several results in one message."""
    items: list[Json] = []
    fields: Json = {"type": _TYPES[message.role]}
    content: list[Part] = []
    for part in message.parts:
        if isinstance(part, ToolResult) and "$inline" not in part.extra:
            items.append(_write_result(part))
        elif isinstance(part, ToolCall) and "$legacy" in part.extra:
            fields["additional_kwargs"] = {"function_call": _DIALECT.write_block(part)}
        elif isinstance(part, ToolCall) and "$inline" not in part.extra:
            if not isinstance(part.parsed_arguments(), dict) and part.arguments:
                part = noted(part, {"$as": "invalid_tool_call"})
            key = "invalid_tool_calls" if part.extra.get("$as") == "invalid_tool_call" else "tool_calls"
            fields.setdefault(key, []).append(_DIALECT.write_block(part))
        else:
            content.append(part)
    for call in sorted((call for call in message.tool_calls if "$block" in call.extra), key=_block_position):
        content.insert(_block_position(call), replace(call, extra=call.extra["$block"][1]))
    if not items or len(items) < len(message.parts):
        items.append({**fields, "content": _DIALECT.write_content(content, message.extra)})
    if message.name is not None:
        items[-1]["name"] = message.name
    return items


def _block_position(call: ToolCall) -> int:
    return int(call.extra["$block"][0])


def _write_result(result: ToolResult) -> Json:
    fields = {"type": "function"} if "$legacy" in result.extra else {"type": "tool", "tool_call_id": result.call_id}
    return {**fields, "content": _DIALECT.write_result(result), **({"status": "error"} if result.is_error else {})}


def _build(fields: Json) -> object:
    from langchain_core import messages as classes

    kind: str = fields.pop("type")
    try:
        return getattr(classes, _CLASSES.get(kind, kind))(**fields)
    except Exception as error:  # Its validators raise whatever a malformed dict happens to cause.
        raise InputError(f"LangChain refuses this message: {describe(error)}") from error


def _calls_digest(message: Message) -> str:
    return digest([[call.id, call.name, call.arguments] for call in message.tool_calls])


def _without_stale_calls(fields: Json, message: Message) -> Json:
    """LangChain rebuilds calls from its raw copies of them, which would undo an edit."""
    if "$calls" in message.extra and message.extra["$calls"] != _calls_digest(message):
        fields.pop("tool_call_chunks", None)
        if isinstance(raw := fields.get("additional_kwargs"), dict):
            raw.pop("tool_calls", None)
    return fields
