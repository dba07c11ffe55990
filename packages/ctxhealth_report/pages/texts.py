"""A session's messages as its page holds them: each once, masked, and shortened if they are too much together."""

from __future__ import annotations

import json
from typing import Any

from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult
from ctxhealth.text.masking import Known, mask
from ctxhealth.text.quoting import printable
from ctxhealth.text.tokens import estimated

# With the figures of a few thousand steps, this keeps a page small enough to send by mail.
TEXT_BYTES = 3_000_000
# Enough to tell one message from another.
_LEAST_KEPT = 60


def shown(text: str, secrets: Known) -> str:
    """Text that is fit for a page that will be passed on."""
    return printable(mask(text, secrets).replace("\r\n", "\n"))


def embedded(data: object) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


class Texts:
    """Numbers the messages that it is shown."""

    def __init__(self, secrets: Known) -> None:
        self._secrets = secrets
        self._numbers: dict[str, int] = {}
        self._messages: list[dict[str, Any]] = []
        self._called: dict[str, str] = {}

    def number(self, message: Message) -> int:
        if message.id not in self._numbers:
            self._numbers[message.id] = len(self._messages)
            self._called.update((call.id, call.name) for call in message.tool_calls)
            parts = [
                [kind, shown(label, self._secrets), shown(text, self._secrets)]
                for kind, label, text in map(self._part, message.parts)
            ]
            name = message.name and shown(message.name, self._secrets)
            self._messages.append({"role": message.role, "name": name, "tokens": estimated(message), "parts": parts})
        return self._numbers[message.id]

    def fitted(self) -> tuple[list[dict[str, Any]], int]:
        """The messages, and how many texts were shortened. The longest give way first, and keep both their ends."""
        texts = [text for message in self._messages for _, _, text in message["parts"]]
        limit = max(_even_share(list(map(len, texts))), _LEAST_KEPT)
        # Escapes, other scripts and the messages' own figures take more than one byte a character.
        while (size := len(embedded(messages := self._cut_to(limit)).encode())) > TEXT_BYTES and limit > _LEAST_KEPT:
            limit = max(min(limit, max(map(len, texts), default=0)) * TEXT_BYTES // size * 19 // 20, _LEAST_KEPT)
        return messages, sum(cut(text, limit) != text for text in texts)

    def _cut_to(self, limit: int) -> list[dict[str, Any]]:
        return [
            each | {"parts": [[kind, label, cut(text, limit)] for kind, label, text in each["parts"]]}
            for each in self._messages
        ]

    def _part(self, part: Part) -> tuple[str, str, str]:
        match part:
            case Text():
                return "text", "", part.text
            case Thinking():
                return "thinking", "", part.text
            case ToolCall():
                return "call", part.name, part.arguments
            case ToolResult():
                text = "\n".join(self._part(inner)[2] for inner in part.content)
                return "error" if part.is_error else "result", self._called.get(part.call_id, ""), text
            case Media():
                return "text", "", f"[{part.kind}]"
            case Opaque():
                return "text", "", "[a part that ctxhealth does not read]"


def _even_share(lengths: list[int]) -> int:
    """The greatest length to which the longer texts can be cut so that all fit, at one byte a character."""
    left = TEXT_BYTES
    for done, length in enumerate(sorted(lengths)):
        if length > (share := left // (len(lengths) - done)):
            return share
        left -= length
    return TEXT_BYTES


def cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    tail = limit // 4
    ends = f"{text[: limit - tail]}\n[… {len(text) - limit:,} characters not shown …]\n{text[-tail:]}"
    return ends if len(ends) < len(text) else text
