"""What shrinking hands back."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from ctxhealth.model.message import Message
from ctxhealth.text.quoting import printable

LOSSLESS_KINDS = frozenset({"compacted", "duplicate"})


@dataclass(frozen=True, slots=True)
class Loss:
    """One change to the message at `message_index` of the input, and the `tokens` that it saved.

    `kind` is "compacted" (the same data in fewer tokens), "duplicate" (the same text is in another result),
    "superseded" (the same read was made again later, and gave something else), "shortened" or "dropped".
    `ref` is the key of the original text. `summary` quotes none of it.
    """

    message_index: int
    kind: str
    tokens: int
    ref: str | None
    summary: str

    @property
    def lossless(self) -> bool:
        """Whether the model can still read everything that it could before."""
        return self.kind in LOSSLESS_KINDS

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "lossless": self.lossless}

    def __str__(self) -> str:
        return printable(f"message {self.message_index}: {self.summary} ({self.kind}, {self.tokens:,} tokens saved)")


class Shrunk(NamedTuple):
    """`sources` has the input's index for each message, or None for a new one. An untouched one is the same object."""

    messages: list[Message]
    sources: list[int | None]
    losses: list[Loss]
    originals: dict[str, str]
