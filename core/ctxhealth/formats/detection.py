"""Finds the format that some messages are in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ctxhealth.formats.envelope import Shape, unwrap
from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.formats.provider import ProviderFormat
from ctxhealth.model.errors import InputError
from ctxhealth.model.format import Format
from ctxhealth.model.message import Message
from ctxhealth.plugins.faults import note_fault
from ctxhealth.plugins.registry import collect


def formats() -> list[Format]:
    """In the order in which they are asked. A framework's messages may hold any provider's blocks, so it goes first."""
    return sorted(collect("ctxhealth_formats"), key=lambda one: isinstance(one, ProviderFormat))


def find_format(name: str) -> Format:
    known = formats()
    for one in known:
        if one.name == name:
            return one
    raise InputError(f"unknown format {name!r}; choose from {', '.join(sorted(one.name for one in known))}")


def detect_format(data: object) -> Format:
    """The format of a list or a body. Plain text messages suit every format, and count as OpenAI chat."""
    items, rest, shape = unwrap(data)
    return claimant(items) or implied(items, rest, shape)


def claimant(items: Sequence[object], so_far: Format | None = None) -> Format | None:
    """The first format to claim one of the items, counting `so_far` as having claimed an earlier one."""
    wire = [item for item in items if not isinstance(item, Message)]
    for one in formats():
        if (so_far and one.name == so_far.name) or _claims(one, wire):
            return one
    return None


def implied(items: Sequence[object], rest: Mapping[str, Any], shape: Shape) -> Format:
    """The format of items that nobody claims, going by what surrounds them."""
    if shape.key == "input":
        return find_format("openai-responses")
    tools = rest.get("tools")
    schemas = isinstance(tools, list | tuple) and any("input_schema" in fields_of(tool) for tool in tools)
    # Compatible servers offer Claude too, but only Anthropic's own API demands `max_tokens` and has no system role.
    claude = tag(rest, "model").startswith("claude") and "max_tokens" in rest
    if "system" in rest or schemas or (claude and not (items and fields_of(items[0]).get("role") == "system")):
        return find_format("anthropic")
    known = {one.name: one for one in formats()}
    origins = (item.format for item in reversed(items) if isinstance(item, Message))
    return next((known[name] for name in origins if name in known), None) or find_format("openai-chat")


def _claims(one: Format, items: Iterable[object]) -> bool:
    try:
        return any(map(one.claims, items))
    except Exception as error:
        note_fault(f"format {one.name!r} failed to examine a message", error)
        return False
