"""How an item is sent, and what that costs."""

from __future__ import annotations

import hashlib
import html
import json
import re
from collections.abc import Iterable
from dataclasses import replace

from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Opaque, Part, Text, ToolCall, ToolResult
from ctxhealth.model.step import Tool
from ctxhealth.packs.items import Item, Trust
from ctxhealth.text.tokens import CALL_FRAMING, MESSAGE_FRAMING, Tokenizer

INSTRUCTION_KINDS = frozenset({"system", "instructions"})
REQUEST_KINDS = frozenset({"task", "user_message"})
_TIERS = {"stable": 0, "dynamic": 1, "ephemeral": 2}
_OWN_TAG = re.compile(r"<(?=\s*+/?\s*+context\b)", re.IGNORECASE)
# What a format writes for a tool that has no schema.
_NO_PARAMETERS = {"type": "object", "properties": {}}


def is_instruction(item: Item) -> bool:
    """Whether it is sent in the system role."""
    return item.kind in INSTRUCTION_KINDS and item.trust_level is not Trust.UNTRUSTED


def is_request(item: Item) -> bool:
    """Whether it is sent as the user's own words."""
    return item.kind in REQUEST_KINDS and item.trust_level is not Trust.UNTRUSTED


def position(item: Item) -> tuple[int, int]:
    """A stable sort by this gives the order of sending. Scores play no part, so the task cannot reorder a prefix."""
    return _TIERS[item.cache_policy], 0 if is_instruction(item) else 2 if item.kind in REQUEST_KINDS else 1


def body_of(item: Item) -> str:
    """The content, and then each structured attachment as JSON."""
    if not item.attachments:
        return item.content
    data = (
        (f"{each.name}: " if each.name else "") + json.dumps(each.data, ensure_ascii=False)
        for each in item.attachments
        if each.kind == "data"
    )
    return "\n".join(filter(None, (item.content, *data)))


def is_blank(item: Item) -> bool:
    return not (item.messages or item.attachments or item.content.strip())


def checksum(item: Item) -> str:
    """The SHA-256 of what the item says, whatever it is called. That of a plain text is what `sha256sum` prints."""
    said = item.content
    if item.attachments or item.messages:
        attached = [[each.kind, each.name, each.url, each.data] for each in item.attachments]
        said = json.dumps([said, attached, [[message.name, message.key] for message in item.messages]])
    return hashlib.sha256(said.encode("utf-8", "replace")).hexdigest()


def messages_of(item: Item) -> tuple[Message, ...]:
    """A history's messages, or else one."""
    if item.messages:
        untrusted = item.trust_level is Trust.UNTRUSTED
        return tuple(Message("user", one.parts) if untrusted and one.role == "system" else one for one in item.messages)
    text = _text_of(item)
    images = [Media("image", each.url) for each in item.attachments if each.kind == "image"]
    parts: tuple[Part, ...] = (Text(text), *images) if text.strip() else tuple(images)
    return (Message("system" if is_instruction(item) else "user", parts),)


def _text_of(item: Item) -> str:
    """Material is labelled, so that the model can tell it from the user's words."""
    text = body_of(item)
    if is_instruction(item) or is_request(item):
        return text
    label = f'name="{html.escape(" ".join(item.name.split()))}"'
    if item.trust_level is Trust.UNTRUSTED:
        # It must not be able to close its own label, or open one that looks trusted.
        label, text = f'{label} trust="untrusted"', _OWN_TAG.sub("&lt;", text)
    return f"<context {label}>\n{text}\n</context>"


def size_of_item(item: Item, tokenizer: Tokenizer) -> int:
    if not (item.messages or item.attachments):
        return MESSAGE_FRAMING + tokenizer.count(_text_of(item))
    # A format that takes only text writes a history inside a message of its own.
    return size_of(messages_of(item), tokenizer) + (MESSAGE_FRAMING if item.messages else 0)


def size_of(messages: Iterable[Message], tokenizer: Tokenizer) -> int:
    """The most that the messages take in any format."""
    size = 0
    for message in messages:
        size += tokenizer.count(message.name) if message.name else 0
        for part in message.parts:
            # A format may send each result as a message, or join parts with a separator.
            size += MESSAGE_FRAMING + _part_size(part, tokenizer)
    return size


def size_of_tools(tools: Iterable[Tool], tokenizer: Tokenizer) -> int:
    """Each is counted as the larger of its bare definition and the one given, which may hold more, such as examples."""
    return sum(
        max(
            tokenizer.tools([replace(tool, parameters=tool.parameters or _NO_PARAMETERS)]),
            tokenizer.count(json.dumps(dict(tool.raw), ensure_ascii=False)),
        )
        for tool in tools
    )


def _part_size(part: Part, tokenizer: Tokenizer) -> int:
    match part:
        case Text():
            return tokenizer.count(part.text)
        case ToolCall():
            # Some formats hold the arguments as data, which is written out again with other spacing, or wrapped.
            data = part.parsed_arguments()
            rewritten = json.dumps(
                data if isinstance(data, dict) else {"arguments": part.arguments}, ensure_ascii=False
            )
            return CALL_FRAMING + tokenizer.count(part.name) + max(map(tokenizer.count, (part.arguments, rewritten)))
        case ToolResult():
            return sum(_part_size(inner, tokenizer) for inner in part.content) + max(len(part.content) - 1, 0)
        case Opaque():
            # It may be a whole document, and a budget is a promise.
            return tokenizer.count(json.dumps(part.data, ensure_ascii=False))
        case _:
            return tokenizer.part(part)
