"""What a message format must do to be registered through the `ctxhealth_formats` hook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from ctxhealth.model.message import Message


class Format(Protocol):
    """Converts between one wire format and `Message`. An item is one element of the format's list of messages."""

    @property
    def name(self) -> str:
        """What users pass as `format=`, and the `format` of every message that `decode` returns."""

    def claims(self, item: object) -> bool:
        """Whether the item has a mark that other formats lack. Called with anything at all, so it must be cheap."""

    def decode(self, item: object) -> Message:
        """The item as a message that shares nothing mutable with it, or an `InputError` placed within the item."""

    def encode(self, messages: Sequence[Message]) -> dict[str, Any]:
        """The request body's keys that hold these messages, the list first. Ignore `extra` from other formats."""

    def validate(self, messages: Sequence[Message]) -> list[str]:
        """Why the provider would reject these messages, apart from broken tool pairs, which the caller finds."""
