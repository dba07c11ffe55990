"""Taking sensitive values out of everything that an item holds: text, data, attachments and messages."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Part, Text, ToolResult, part_from_dict, part_to_dict
from ctxhealth.packs.items import Attachment, Item
from ctxhealth.repair.thinking import without_thinking
from ctxhealth.text.masking import Known, _is_blob
from ctxhealth.text.scanning import ContextScanner, Sensitive, sift
from ctxhealth.text.secrets.names import classify_name

MAX_LABELLED = 40  # A phone number is known by its key, and is never longer.
MIN_BLOB = 35  # Longer than any IBAN, which looks like base64 under a key such as `data`.
_NUMBER = re.compile(r"-?\d+")
_INLINE_TEXT = re.compile(r"(?s)(data:(?:text/[\w.+-]+|[\w.-]+/(?:[\w.-]+\+)?(?:json|xml|yaml))[\w;=-]*;base64,)(.*)")


class Redactor:
    """Redacts texts that belong together, and keeps in `found` what it took out."""

    def __init__(self, scanner: ContextScanner) -> None:
        self._scanner, self._known = scanner, Known()
        self.found: list[Sensitive] = []

    def item(self, item: Item) -> Item:
        """The item with its content, attachments and messages redacted; the same object if they hold nothing."""
        if not item.attachments and not item.messages:
            content = self.text(item.content)
            return replace(item, content=content) if self.found else item
        redacted = self._whole(item)
        if self._known.secrets:
            # A late part may show that a value in an early one is a secret.
            self.found.clear()
            redacted = self._whole(item)
        return redacted if self.found else item

    def text(self, text: str) -> str:
        text, found = sift(self._scanner, text, self._known)
        self.found += found
        return text

    def data(self, value: Any, key: str = "") -> Any:
        """JSON data, in which a key such as `password` says what its value is."""
        if isinstance(value, Mapping):
            return self._mapping(value)
        if isinstance(value, list | tuple):
            return [self.data(each, key) for each in value]
        if value is None or isinstance(value, bool | float):
            return value
        if isinstance(value, str) and len(value) >= MIN_BLOB and _is_blob(key, value):
            return self._inline(value)
        written = str(value)
        text = self.text(written)
        if text != written and _NUMBER.fullmatch(written):
            text = text.strip('"')  # Taken for a JSON document, it was quoted to stay one.
        if key and (len(text) <= MAX_LABELLED or classify_name(key)):
            text = self._labelled(key, text)
        return value if text == written else text

    def _mapping(self, mapping: Mapping[Any, Any]) -> dict[Any, Any]:
        redacted: dict[Any, Any] = {}
        for name, value in mapping.items():
            # Environments and headers often come as {"name": ..., "value": ...}.
            label = mapping.get("name", mapping.get("key")) if name == "value" else name
            safe_name = self.data(name)
            while safe_name in redacted:  # Two values can share a placeholder.
                safe_name = f"{safe_name}+"
            redacted[safe_name] = self.data(value, label if isinstance(label, str) else "")
        return redacted

    def _labelled(self, key: str, text: str) -> str:
        pair, found = sift(self._scanner, json.dumps({key: text}, ensure_ascii=False), self._known)
        if not found:
            return text
        [value] = json.loads(pair).values()
        if value != text:
            self.found += found
        return str(value)

    def _inline(self, blob: str) -> str:
        """A text file is read even in base64. Pictures, sound and signatures are not."""
        if not (inline := _INLINE_TEXT.fullmatch(blob)):
            return blob
        try:
            text = base64.urlsafe_b64decode(inline[2] + "==").decode("utf-8", "surrogateescape")
        except ValueError:
            return blob
        redacted = self.text(text)
        if redacted == text:
            return blob
        return inline[1] + base64.b64encode(redacted.encode("utf-8", "surrogateescape")).decode()

    def _whole(self, item: Item) -> Item:
        attachments = tuple(kept for each in item.attachments if (kept := self._attachment(each)))
        return replace(item, content=self.text(item.content), attachments=attachments, messages=self._history(item))

    def _attachment(self, attachment: Attachment) -> Attachment | None:
        url = self.data(attachment.url)
        if _is_broken(attachment.url, url):
            return None
        before = len(self.found)
        data = self.data(attachment.data)
        return replace(
            attachment, name=self.text(attachment.name), url=url, data=data if self.found[before:] else attachment.data
        )

    def _history(self, item: Item) -> tuple[Message, ...]:
        before = len(self.found)
        messages = []
        for message in item.messages:
            parts = tuple(map(self._part, message.parts))
            name, extra = self.data(message.name), self.data(message.extra)
            if len(self.found) == before:
                messages.append(message)
                continue
            if name != message.name:
                name = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")  # All that providers accept in a name.
            # Thinking is signed together with all that precedes it, so none survives from the first edit on.
            if kept := without_thinking(replace(message, parts=parts, name=name, extra=extra)):
                messages.append(kept)
        return tuple(messages)

    def _part(self, part: Part) -> Part:
        before = len(self.found)
        redacted: Part
        if isinstance(part, ToolResult):
            content: Any = tuple(map(self._part, part.content))
            redacted = replace(part, call_id=self.text(part.call_id), content=content, extra=self.data(part.extra))
        else:
            redacted = part_from_dict(self.data(part_to_dict(part)))
        if isinstance(part, Media) and isinstance(redacted, Media) and _is_broken(part.url, redacted.url):
            return Text(f"[{part.kind} removed by policy]")
        return redacted if len(self.found) > before else part


def _is_broken(url: str | None, redacted: str | None) -> bool:
    """A provider rejects the whole request if it cannot fetch an address."""
    return url != redacted and not (url or "").startswith("data:")
