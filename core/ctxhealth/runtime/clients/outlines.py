"""Just enough of a request or a reply to know it again, in any provider's form.

A reply comes back as a string, as blocks or as the SDK's object, with or without its thinking and cache marks, and
all of these have one digest. Digests are Python's own hashes: they never leave the process.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ctxhealth.formats.plain import fields_of, tag

# Only a request's start and this much of its end are read. It holds a turn of many parallel calls and their results.
WINDOW = 48
# The first words follow at most a few instructions.
_OPENING = 4
# Content is blocks within blocks; anything deeper is the caller's own data.
_MAX_DEPTH = 6
_FRAMING = frozenset({"type", "cache_control"})
_INSTRUCTING = ("system", "developer")


class Entry(NamedTuple):
    position: int
    is_reply: bool
    digest: int
    ids: tuple[str, ...]
    characters: int


class Outline(NamedTuple):
    length: int
    prompt: int
    opening: int
    # The end of the request, without instructions and reasoning.
    entries: list[Entry]


def outline_of(messages: Sequence[object], options: Mapping[str, Any]) -> Outline:
    start = [fields_of(message) for message in messages[:_OPENING]]
    prompts = [options.get("system"), options.get("instructions")]
    prompts += [fields.get("content") for fields in start[:1] if tag(fields, "role") in _INSTRUCTING]
    opening = next(_entries(start, 0), None)
    entries = list(_entries(messages, max(len(messages) - WINDOW, 0)))
    return Outline(len(messages), hash(tuple(_strings(prompts))), opening.digest if opening else 0, entries)


def entries_of_reply(response: Mapping[str, Any]) -> list[Entry]:
    """One for each choice, or for each item of the output."""
    if "choices" in response:
        items = [fields_of(choice).get("message") for choice in _listed(response["choices"])]
    else:
        items = list(_listed(response["output"])) if "output" in response else [response]
    return list(_entries(items, 0))


def _entries(messages: Sequence[object], start: int) -> Iterator[Entry]:
    for position in range(start, len(messages)):
        fields = fields_of(messages[position])
        role, kind = tag(fields, "role"), tag(fields)
        if role == "assistant" or kind.endswith("_call") or kind == "item_reference":
            yield _reply(position, fields)
        elif role not in _INSTRUCTING and kind != "reasoning":
            content = fields.get("content") or fields.get("output")
            ids = [tag(fields, "tool_call_id"), tag(fields, "call_id")]
            ids += [tag(fields_of(block), "tool_use_id") for block in _listed(content)]
            yield Entry(position, False, hash(tuple(_strings(content))), tuple(filter(None, ids)), 0)


def _reply(position: int, fields: Mapping[str, Any]) -> Entry:
    content = fields.get("content")
    blocks = [fields_of(block) for block in _listed(content)]
    text = (content if isinstance(content, str) else "".join(tag(block, "text") for block in blocks)).strip()
    calls = [fields_of(call) for call in _listed(fields.get("tool_calls"))]
    calls += [block for block in blocks if tag(block) == "tool_use"]
    calls += [fields] if "call_id" in fields else []
    ids = [tag(call, "call_id") or tag(call, "id") for call in calls]
    asked = [fields_of(call.get("function")) or call for call in calls]
    named = _strings([[call.get("name"), call.get("arguments"), call.get("input")] for call in asked])
    return Entry(position, True, hash((text, *ids, *named)), tuple(filter(None, [*ids, tag(fields, "id")])), len(text))


def _strings(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth < _MAX_DEPTH:
        for inner in _listed(value) or [inner for key, inner in fields_of(value).items() if key not in _FRAMING]:
            yield from _strings(inner, depth + 1)


def _listed(value: object) -> Sequence[object]:
    """Any other iterable might be used up by reading it."""
    return value if isinstance(value, list | tuple) else ()
