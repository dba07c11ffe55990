"""The text that a model reads in a part, including documents and blocks that we do not interpret."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Mapping

from ctxhealth.formats.media import inline
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult

_TEXTUAL = re.compile(r"text/|application/(?:[\w.-]+\+)?(?:json|xml|yaml)")
_PASTED = re.compile(
    r"<(documents?|doc|context|(?:search_)?results?|sources?|passages?|web_?page|email)\b[^<>]{0,300}>(.*?)(?:</\1>|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_ENCODED_FIELD = re.compile(r"signature$|^encrypted|^(?:base64|blob|bytes)$")


def texts_of(part: Part) -> Iterator[str]:
    match part:
        case Text() | Thinking():
            yield part.text
        case ToolCall():
            yield part.arguments
        case ToolResult():
            for inner in part.content:
                yield from texts_of(inner)
        case Opaque():
            yield from strings_in(part.data)
        case Media(kind="file", url=None):
            yield from strings_in(part.extra)
        case Media() if (found := inline(part.url)) and _TEXTUAL.match(found[0]):
            try:
                yield base64.b64decode(found[1]).decode("utf-8", "replace")
            except ValueError:
                return  # The provider cannot read it either.


def is_document(part: Part) -> bool:
    """Whether a part is attached to a message, and is not its speaker's own words."""
    return isinstance(part, Media | Opaque) or (isinstance(part, Text) and part.extra.get("$as") == "text_document")


def pasted_documents(message: Message) -> list[Text]:
    """What a retrieval template has put into a user's message between tags."""
    found = _PASTED.finditer(message.text) if message.role == "user" else ()
    return [Text(each[2], extra={"$as": "text_document"}) for each in found]


def own_words(message: Message) -> str:
    said = " ".join(part.text for part in message.parts if isinstance(part, Text) and not is_document(part))
    return _PASTED.sub(" ", said)


def strings_in(data: object) -> Iterator[str]:
    """The string values of JSON data in order, however deep, less signatures and encoded bytes."""
    pending = [data]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, Mapping):
            pending += reversed([value for key, value in item.items() if not _is_encoded(key, value)])
        elif isinstance(item, list | tuple):
            pending += reversed(item)


def _is_encoded(key: object, value: object) -> bool:
    # A mail's `signature` is prose.
    return isinstance(value, str) and " " not in value and _ENCODED_FIELD.search(str(key)) is not None
