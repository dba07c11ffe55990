"""What a guard did, and what a session has spent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctxhealth.model.message import Message
from ctxhealth.model.printing import printable


@dataclass(frozen=True, slots=True, kw_only=True)
class Intervention:
    """One act of a guard: `before` is what it took out of the request, and `after` what it put in.

    `fault` is what it answered, and None for a precaution. Acts on one fault share an `episode`, and `recovered`
    says whether the run then got past it. `summary` quotes no message.
    """

    action: str
    summary: str
    fault: str | None = None
    episode: str | None = field(default=None, repr=False)
    before: Sequence[Message] = field(default=(), repr=False)
    after: Sequence[Message] = field(default=(), repr=False)
    step: int | None = None
    agent: str | None = None
    recovered: bool | None = None

    def to_dict(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("step", "agent", "action", "fault", "recovered", "summary")}
        return facts | {side: [each.to_dict() for each in getattr(self, side)] for side in ("before", "after")}

    def __str__(self) -> str:
        outcome = {True: " The run recovered.", False: " The run has not recovered.", None: ""}[self.recovered]
        return printable(f"{self.action} at step {self.step}: {self.summary}{outcome}")


class Spend(NamedTuple):
    steps: int = 0
    tokens: int = 0
    cost_usd: float = 0.0
