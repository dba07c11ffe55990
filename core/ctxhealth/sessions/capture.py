"""Capture modes: how much of what was recorded may reach the store."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult
from ctxhealth.model.step import Tool
from ctxhealth.text.masking import Known, mask, mask_data


class Capture(StrEnum):
    REDACTED = "redacted"
    FULL = "full"
    METADATA = "metadata"

    @classmethod
    def choose(cls, given: str | None) -> Capture:
        name = (os.environ.get("CTXHEALTH_CAPTURE") or cls.REDACTED) if given is None else given
        try:
            return cls(name)
        except ValueError:
            place = "CTXHEALTH_CAPTURE" if given is None else "capture"
            raise InputError(f"unknown mode {name!r}; use one of: {', '.join(cls)}", place) from None


@dataclass(frozen=True, slots=True)
class Filter:
    """Gives what a capture mode lets through, in a session that has shown the `known` secrets."""

    mode: Capture
    known: Known

    def message(self, message: Message) -> dict[str, Any]:
        if self.mode is Capture.METADATA:
            message = Message(message.role, tuple(map(_outline, message.parts)))
        return self._data(message.to_dict())

    def tools(self, tools: Iterable[Tool]) -> dict[str, Any]:
        if self.mode is Capture.METADATA:
            return self._data({"tools": [{"name": tool.name} for tool in tools]})
        return self._data({"tools": [dict(tool.raw) or _definition(tool) for tool in tools]})

    def params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Masked in every mode: a credential here was meant for the provider, and the model never saw it."""
        masked: dict[str, Any] = mask_data(params, self.known)
        if self.mode is Capture.METADATA:
            return {name: value for name, value in masked.items() if isinstance(value, int | float)}
        return masked

    def text(self, text: str | None) -> str | None:
        if text is None or self.mode is Capture.METADATA:
            return None
        return self.label(text)

    def label(self, text: str) -> str:
        """A name or a tag, which every mode keeps."""
        return text if self.mode is Capture.FULL else mask(text, self.known)

    def error(self, described: str | None) -> str | None:
        """An error's text may quote the request, so `metadata` keeps only its type."""
        if described is None or self.mode is not Capture.METADATA:
            return self.text(described)
        kind = re.match(r"[A-Z]\w*(?=:|$)", described)
        return kind[0] if kind else "Error"

    def _data(self, data: dict[str, Any]) -> dict[str, Any]:
        return data if self.mode is Capture.FULL else dict(mask_data(data, self.known))


def _definition(tool: Tool) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def _outline(part: Part) -> Part:
    match part:
        case Text() | Thinking():
            return type(part)("")
        case Media():
            return Media(part.kind, None)
        case Opaque():
            return Opaque(None)
        case ToolCall():
            return ToolCall(part.id, part.name, "")
        case ToolResult():
            return ToolResult(part.call_id, (), part.is_error)
