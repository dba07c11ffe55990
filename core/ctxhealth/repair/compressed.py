"""The result of compression."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ctxhealth.formats.conversation import find_format
from ctxhealth.formats.plain import plain
from ctxhealth.formats.tools import write_tool
from ctxhealth.repair.recall import RECALL_DEFINITION, recall_tool
from ctxhealth.repair.shrinking import Loss
from ctxhealth.text.quoting import printable


@dataclass(frozen=True, kw_only=True)
class Compressed:
    """`messages` is the list to send, and `body` the whole request around it, both in the input's format.

    The token counts are of whole requests, by the tokenizer named. With `partial`, the provider holds more history,
    which they leave out. `notes` say what else to know, such as why a summary was not used. `originals` has the text
    that went, by the `ref` of its loss.
    """

    messages: list[Any] = field(repr=False)
    body: dict[str, Any] = field(repr=False)
    format: str
    tokens_before: int
    tokens_after: int
    tokenizer: str
    losses: list[Loss] = field(repr=False)
    originals: dict[str, str] = field(repr=False)
    summary: str | None = field(repr=False)
    partial: bool
    notes: list[str]

    @property
    def recall_tool(self) -> Callable[..., str]:
        """The function `recall_context`, which reads from `originals`. Frameworks take it as a tool."""
        return recall_tool(self.originals.get)

    @property
    def recall_schema(self) -> dict[str, Any]:
        """That tool's definition, for a raw client's `tools`."""
        return dict(write_tool(RECALL_DEFINITION, find_format(self.format)))

    def to_dict(self) -> dict[str, Any]:
        facts = ("format", "tokens_before", "tokens_after", "tokenizer", "summary", "partial")
        return {name: getattr(self, name) for name in facts} | {
            "notes": list(self.notes),
            "losses": [loss.to_dict() for loss in self.losses],
            "body": plain(self.body),
        }

    def __str__(self) -> str:
        saved = self.tokens_before - self.tokens_after
        lines = [f"{self.tokens_before:,} -> {self.tokens_after:,} tokens ({self.tokenizer})"]
        if saved > 0:
            lines[0] += f", {100 * saved // self.tokens_before}% saved"
        for kind, count in Counter(loss.kind for loss in self.losses).items():
            tokens = sum(loss.tokens for loss in self.losses if loss.kind == kind)
            lines.append(f"  {kind}: {count:,}" + (f", saving {tokens:,} tokens" if tokens > 0 else ""))
        return printable("\n".join([*lines, *self.notes]))
