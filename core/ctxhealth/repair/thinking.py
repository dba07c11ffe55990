"""Taking thinking out of a history, so that the provider still accepts the rest."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Extra, Opaque, Part, Thinking

# The first version of each family that rejects a thinking block once anything before it has changed.
_BINDS_FROM = {"opus": (5, 5), "sonnet": (5, 5), "haiku": (5, 5), "fable": (5, 1), "mythos": (5, 1)}
# A minor version has two digits at most, which tells it from a date.
_CLAUDE = re.compile(r"claude-(?:(?P<family>[a-z]+)-)?(?P<major>\d{1,2})(?!\d)(?:[-.](?P<minor>\d{1,2})(?!\d))?")
# These sign their reasoning too, but do not tie it to what came before.
_OTHER_MAKERS = ("openai", "azure", "google", "gemini", "xai")
# Thinking that LangChain passes along in a provider's own shape.
_WRAPPED = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
# Gateways that offer Claude in OpenAI's chat format keep its signed blocks under this key.
_GATEWAY_BLOCKS = "thinking_blocks"
_BESIDE_CONTENT = (_GATEWAY_BLOCKS, "reasoning", "reasoning_content", "reasoning_details")
_LANGCHAIN_ITEM_IDS = "__openai_function_call_ids__"
_ITEM_ID = re.compile(r"(?:msg|fc|ctc)_")


def binds_thinking(model: str | None) -> bool:
    """False only for a Claude model that is known to accept its thinking after an edit."""
    found = _CLAUDE.search((model or "").lower())
    if found is None:
        return True
    version = int(found["major"]), int(found["minor"] or 0)
    if found["family"] is None:
        return version >= min(_BINDS_FROM.values())
    return version >= _BINDS_FROM.get(found["family"], (0, 0))


def unbound(messages: Sequence[Message], first_changed: int, model: str | None) -> list[Message | None]:
    """The messages without the thinking that an edit at `first_changed` invalidates, in that message and after it.

    Untouched messages are the same objects, and None stands for one that held nothing else.
    """
    if not binds_thinking(model):
        return list(messages)
    return [_without_bound(one) if at >= first_changed else one for at, one in enumerate(messages)]


def without_thinking(message: Message) -> Message | None:
    """The message with no thinking of any kind, or None if it held nothing else. The same object if it had none.

    The Responses API looks an item up by its id, and then demands the reasoning that it was stored with. So those ids
    go too, even where the reasoning is missing already, as do the provider's own calls, which cannot do without one.
    """
    if message.role != "assistant":
        return message
    responses = message.format == "openai-responses"
    parts = tuple(
        replace(part, extra=_untied(part.extra, any_id=responses))
        for part in message.parts
        if not _is_thinking(part) and not _needs_reasoning(part)
    )
    extra = _without(message.extra, *_BESIDE_CONTENT)
    if "$items" in extra:
        extra["$items"] = [[count, _without(notes, "id")] for count, notes in extra["$items"]]
    if kwargs := fields_of(extra.get("additional_kwargs")):
        extra["additional_kwargs"] = _without(kwargs, _LANGCHAIN_ITEM_IDS, *_BESIDE_CONTENT)
        if "reasoning" in kwargs and _ITEM_ID.match(tag(extra, "id")):
            del extra["id"]
    return _rebuilt(message, parts, extra)


def _without_bound(message: Message) -> Message | None:
    if message.role != "assistant" or message.format == "openai-responses":
        return message
    parts = tuple(part for part in message.parts if not _is_bound(part, message))
    return _rebuilt(message, parts, _without(message.extra, _GATEWAY_BLOCKS))


def _rebuilt(message: Message, parts: tuple[Part, ...], extra: Extra) -> Message | None:
    if parts == message.parts and extra == message.extra:
        return message
    return replace(message, parts=parts, extra=extra) if parts else None


def _is_thinking(part: Part) -> bool:
    return isinstance(part, Thinking) or tag(_block(part)) in _WRAPPED


def _is_bound(part: Part, message: Message) -> bool:
    if not _is_thinking(part):
        return False
    block = _block(part) or part.extra.get("$of", part.extra)
    places = (block, fields_of(block.get("extras")), fields_of(block.get("reasoning_content")))
    if not any(place.get(key) for place in places for key in ("signature", "data", "redacted_content")):
        return False
    origin = fields_of(message.extra.get("response_metadata")) or message.extra
    maker = tag(block, "provider_name") or tag(origin, "model_provider") or tag(origin, "provider_name")
    is_foreign = maker.startswith(_OTHER_MAKERS) or tag(block, "id").startswith("rs_")
    return not is_foreign or "claude" in tag(origin, "model_name")


def _needs_reasoning(part: Part) -> bool:
    block = _block(part)
    return tag(block, "id").startswith("rs_") or ("$item" in part.extra and tag(block).endswith("_call"))


def _block(part: Part) -> Mapping[str, Any]:
    """The fields of an opaque part, from inside LangChain's wrapper if it has one."""
    block = fields_of(part.data) if isinstance(part, Opaque) else {}
    return fields_of(block.get("value")) if tag(block) == "non_standard" else block


def _untied(extra: Extra, *, any_id: bool = False) -> Extra:
    """Without the id of the Responses item that a part came from, wherever its format keeps that."""
    kept: dict[str, Any] = {
        key: _untied(value) if key in ("$of", "extras") and isinstance(value, Mapping) else value
        for key, value in extra.items()
        if key not in ("id", "item_id") or not (any_id or _ITEM_ID.match(str(value)))
    }
    if "$block" in kept:
        position, notes = kept["$block"]
        kept["$block"] = [position, _untied(notes)]
    return kept


def _without(fields: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}
