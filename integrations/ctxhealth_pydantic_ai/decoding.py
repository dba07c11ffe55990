"""Reads PydanticAI's messages, by way of their JSON form.

A part's `extra` has, under "$of", the other keys of the PydanticAI part that it came from. Where that part held a list,
"$at" is the place in it and "$item" the entry's other keys. "$json" means that the text stands for data.
"""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ctxhealth.formats.places import each, expected
from ctxhealth.formats.plain import plain, tag
from ctxhealth.formats.residue import Json
from ctxhealth.model.message import Message, Role
from ctxhealth.model.parts import Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult

NAME = "pydantic-ai"
URL_KINDS = {"image-url": "image", "audio-url": "audio", "video-url": "video", "document-url": "file"}
ERROR_OUTCOMES = ("failed", "retried")
_TEXTS = ("text", "system-prompt", "user-prompt", "retry-feedback", "retry-prompt", "compaction")
# Pydantic writes bytes in the alphabet for URLs, which a `data:` URL does not use.
_STANDARD_BASE64 = str.maketrans("-_", "+/")


def is_message(item: object) -> bool:
    fields = item if isinstance(item, Mapping) else getattr(item, "__dict__", {})
    return tag(fields, "kind") in ("request", "response") and "parts" in fields


def json_form(item: Any) -> Json:
    if not is_message(item):
        raise expected("a ModelRequest or a ModelResponse", item)
    if not isinstance(item, Mapping):
        try:
            from pydantic_ai.messages import ModelMessagesTypeAdapter

            # A copy, because serialising uses up an iterator that a tool returned.
            item = ModelMessagesTypeAdapter.dump_python([copy.deepcopy(item)], mode="json", warnings=False)[0]
        except Exception:  # A tool may return anything at all.
            return dict(plain(item))
    return dict(plain(item))


def read_message(wire: Json) -> Message:
    if not isinstance(given := wire["parts"], list):
        raise expected("a list of parts", given, "parts")
    if not given and isinstance(instructions := wire.get("instructions"), str):
        extra = {**_others(wire, "kind", "parts", "instructions"), "$instructions": True}
        return Message("system", (Text(instructions),), format=NAME, extra=extra)
    parts = tuple(part for group in each("parts", _read_part, given) for part in group)
    return Message(_role(wire, parts), parts, format=NAME, extra=_others(wire, "kind", "parts"))


def read_result(call_id: str, wire: Json) -> ToolResult:
    content = wire.get("content")
    items = content if isinstance(content, list) else [content]
    notes: Json = {"$of": _others(wire, "content", "tool_call_id")}
    if any(map(_media, items)):
        said = tuple(_read_item(item) for item in items)
        notes["$list"] = isinstance(content, list)
    else:
        said = () if content is None else (_text(content),)
    failed = wire.get("outcome") in ERROR_OUTCOMES or wire.get("part_kind") == "retry-prompt"
    # "success" is only the default, so it says no more than a format that has no flag.
    return ToolResult(call_id, said, failed or None, extra=notes)


def _role(wire: Json, parts: tuple[Part, ...]) -> Role:
    if wire["kind"] == "response":
        return "assistant"
    if parts and all(isinstance(part, ToolResult) for part in parts):
        return "tool"
    return "system" if {part.get("part_kind") for part in wire["parts"]} == {"system-prompt"} else "user"


def _read_part(wire: object) -> list[Part]:
    if not isinstance(wire, dict) or not (kind := tag(wire, "part_kind")):
        raise expected("a part with a `part_kind`", wire)
    content = wire.get("content")
    if kind == "tool-call":
        return [_read_call(wire)]
    if kind == "tool-return" or (kind == "retry-prompt" and wire.get("tool_name")):
        return [read_result(tag(wire, "tool_call_id"), wire)]
    notes = {"$of": _others(wire, "content")}
    if kind == "thinking":
        return [Thinking(tag(wire, "content"), extra=notes)]
    if kind == "user-prompt" and isinstance(content, list) and content:
        items = map(_read_item, content)
        return [replace(item, extra={**item.extra, **notes, "$at": at}) for at, item in enumerate(items)]
    said = _media(content) if kind == "file" else _text(content) if kind in _TEXTS and content is not None else None
    return [replace(said, extra={**said.extra, **notes}) if said else Opaque(wire)]


def _read_call(wire: Json) -> ToolCall:
    if not (name := tag(wire, "tool_name")):
        raise expected("the tool's name", wire.get("tool_name"), "tool_name")
    arguments = wire.get("args")
    notes: Json = {"$of": _others(wire, "tool_name", "tool_call_id", *(["args"] if arguments else []))}
    if isinstance(arguments, dict):
        notes["$json"] = True
    elif arguments is None:
        notes["$none"] = True
    return ToolCall(tag(wire, "tool_call_id"), name, _text(arguments or {}).text, extra=notes)


def _read_item(item: object) -> Text | Media | Opaque:
    kind = tag(item, "kind") if isinstance(item, dict) else ""
    if isinstance(item, dict) and kind == "text-content":
        return Text(tag(item, "content"), extra={"$item": _others(item, "content")})
    return _media(item) or (Opaque(item) if kind in ("cache-point", "uploaded-file") else _text(item))


def _text(content: object) -> Text:
    if isinstance(content, str):
        return Text(content)
    return Text(json.dumps(content, ensure_ascii=False, separators=(",", ":")), extra={"$json": True})


def _media(item: object) -> Media | None:
    if not isinstance(item, dict):
        return None
    kind, media_type = tag(item, "kind"), tag(item, "media_type")
    if kind in URL_KINDS and tag(item, "url"):
        return Media(URL_KINDS[kind], item["url"], extra={"$item": _others(item, "url")})
    if kind == "binary" and media_type and isinstance(item.get("data"), str):
        family = media_type.partition("/")[0]
        url = f"data:{media_type};base64,{item['data'].translate(_STANDARD_BASE64)}"
        return Media(family if family in URL_KINDS.values() else "file", url, extra={"$item": _others(item, "data")})
    return None


def _others(wire: Json, *read: str) -> Json:
    return {key: value for key, value in wire.items() if key not in read and value is not None}
