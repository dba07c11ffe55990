"""A compiled pack as the keyword arguments of an SDK's or a framework's call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from ctxhealth.formats.conversation import encode, find_format
from ctxhealth.formats.places import expected
from ctxhealth.formats.requests import ANTHROPIC, CHAT, RESPONSES
from ctxhealth.model.errors import InputError
from ctxhealth.packs import output_frameworks as frameworks
from ctxhealth.packs import output_providers as providers
from ctxhealth.packs.linking import offer
from ctxhealth.packs.output_providers import Outgoing

if TYPE_CHECKING:
    from ctxhealth.packs.compiled import CompiledPack

_WRITERS = {
    CHAT: providers.chat,
    RESPONSES: providers.responses,
    ANTHROPIC: providers.anthropic,
    "langchain": frameworks.langchain,
    "langgraph": frameworks.langchain,
    "pydantic-ai": frameworks.pydantic_ai,
    "openai-agents": frameworks.openai_agents,
    "crewai": frameworks.crewai,
    "crewai-responses": frameworks.crewai_responses,
    "crewai-crew": frameworks.crew,
}
FORMATS = tuple(_WRITERS)
JSON_FORMATS = tuple(name for name in FORMATS if name not in ("langchain", "langgraph", "pydantic-ai"))
# These requests hold the whole list of messages under one key.
_LISTS = dict.fromkeys(("langchain", "langgraph", "crewai", "crewai-responses"), "messages") | {
    "openai-agents": "input"
}


def to_request(compiled: CompiledPack, format: str = CHAT, *, cache: bool | Literal["1h"] = True) -> dict[str, Any]:
    """New objects each time, which the caller may change. `cache=False` leaves out cache keys and marks."""
    if not isinstance(cache, bool) and cache != "1h":
        raise InputError(f'expected True, False or "1h", got {cache!r}', "cache")
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}", "format")
    request = _WRITERS[format](Outgoing.of(compiled, cache=cache))
    offer(compiled)
    return request


def to_messages(compiled: CompiledPack, format: str = CHAT) -> list[Any]:
    """The list alone, without cache hints, in one of `FORMATS` or any format that a plugin registers."""
    if not isinstance(format, str):
        raise expected("the name of a format", format, "format")
    if format in _LISTS:
        return list(to_request(compiled, format, cache=False)[_LISTS[format]])
    if format == "crewai-crew":
        raise InputError("a crew takes inputs, not messages; use to_request", "format")
    outgoing = Outgoing.of(compiled, cache=False)
    if find_format(format).name == ANTHROPIC:
        providers.require_anthropic_images(compiled)
    items, *beside = encode(outgoing.messages, format).values()
    if beside:
        raise InputError(f"{format} keeps the system prompt apart from the messages; use to_request", "format")
    offer(compiled)
    return list(items)
