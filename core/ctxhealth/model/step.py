"""One model call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from ctxhealth.model.message import Message
from ctxhealth.model.printing import printable


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """Token counts as the provider reported them; None where it did not.

    `input_tokens` includes those read from the cache (`cached_tokens`) and those written to it (`cache_write_tokens`).
    `output_tokens` includes reasoning.
    """

    input_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Tool:
    """A tool offered to the model. `parameters` is its JSON Schema, if it has one; `raw` is the definition as given."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] | None = field(default=None, hash=False)
    raw: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """One model call as it was sent. `partial` means that the model also saw history that we did not.

    `from_state` means that the call was not seen, and its request was inferred from a graph's saved state. A
    `delegated` call is a sub-agent's or a summariser's. `own_rewrite` means that a guard, and nobody else, rewrote the
    history for this call; `saved_tokens` estimates what a guard kept out of it.
    """

    number: int
    request: Sequence[Message] = field(repr=False)
    reply: Message | None = field(default=None, repr=False)
    tools: tuple[Tool, ...] | None = field(default=None, repr=False)
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)
    partial: bool = False
    from_state: bool = False
    delegated: bool = False
    own_rewrite: bool = False
    saved_tokens: int | None = None
    framework: str | None = None
    agent: str | None = None
    model: str | None = None
    usage: Usage = Usage()
    estimated_input_tokens: int | None = None
    cost_usd: float | None = None
    context_window: int | None = None
    error: str | None = None
    started_at: datetime | None = None
    duration_ms: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The step's figures and its reply. The request is left out, since each one repeats the one before."""
        return {
            "step": self.number,
            "framework": self.framework,
            "agent": self.agent,
            "model": self.model,
            "message_count": len(self.request),
            "partial": self.partial,
            "from_state": self.from_state,
            **asdict(self.usage),
            "estimated_input_tokens": self.estimated_input_tokens,
            "saved_tokens": self.saved_tokens,
            "cost_usd": self.cost_usd,
            "context_window": self.context_window,
            "error": self.error,
            "started_at": self.started_at and self.started_at.isoformat(),
            "duration_ms": self.duration_ms,
            "reply": self.reply and self.reply.to_dict(),
        }

    def __str__(self) -> str:
        ending = self.error or self.reply or "no reply"
        return printable(f"step {self.number}: {len(self.request)} messages -> {ending}")
