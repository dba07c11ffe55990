"""Counting the tokens of messages and requests."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral

from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult
from ctxhealth.model.step import Tool
from ctxhealth.text.estimate import estimate_tokens

# Chat formats wrap each message in a start mark, a role, a separator and an end mark, and then prime the reply.
MESSAGE_FRAMING = 4
REPLY_FRAMING = 3
CALL_FRAMING = 8
# Providers scale a picture down to about this; a clip or a document may take more, but its bytes do not say.
MEDIA_TOKENS = 1_600


@dataclass(frozen=True, slots=True)
class Tokenizer:
    """A way to count the tokens of a text, and its name."""

    name: str
    count: Callable[[str], int]

    def message(self, message: Message) -> int:
        return MESSAGE_FRAMING + self.count(message.name or "") + sum(map(self.part, message.parts))

    def tools(self, tools: Iterable[Tool] | None) -> int:
        return sum(
            CALL_FRAMING + self.count(json.dumps([tool.name, tool.description, tool.parameters], ensure_ascii=False))
            for tool in tools or ()
        )

    def request(self, messages: Iterable[Message], tools: Iterable[Tool] | None = None) -> int:
        return REPLY_FRAMING + sum(map(self.message, messages)) + self.tools(tools)

    def part(self, part: Part) -> int:
        match part:
            case Text() | Thinking():
                return self.count(part.text)
            case ToolCall():
                return CALL_FRAMING + self.count(part.name) + self.count(part.arguments)
            case ToolResult():
                return sum(map(self.part, part.content))
            case Media():
                return MEDIA_TOKENS
            case Opaque():
                # It may be an encrypted or encoded blob, whose length says little about its tokens.
                return min(self.count(json.dumps(part.data, ensure_ascii=False)), MEDIA_TOKENS)


ESTIMATE = Tokenizer("estimate", estimate_tokens)


def remembering(tokenizer: Tokenizer) -> Tokenizer:
    """Each text is counted once, however often the request is measured."""

    @functools.cache
    def count(text: str) -> int:
        tokens: object = tokenizer.count(text)
        if not isinstance(tokens, (int, Integral)) or int(tokens) < 0:
            raise InputError(f"expected it to return a count of tokens, got {type(tokens).__name__}", "tokenizer")
        return int(tokens)

    return Tokenizer(tokenizer.name, count)


def estimated(message: Message) -> int:
    """A message's size by the estimate, worked out once."""
    if not message._tokens:
        object.__setattr__(message, "_tokens", ESTIMATE.message(message))
    return message._tokens
