"""A session as tracing tools and logs record it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime

from ctxhealth.model.finding import Finding
from ctxhealth.model.message import Message
from ctxhealth.model.step import Step


@dataclass(frozen=True, slots=True, kw_only=True)
class TracedCall:
    """A model call. Its `id` is the same each time that it is read, and `step.model` is the model that answered.

    `follows` means that the request is known to continue the last in its `lane`, however little they share.
    """

    id: str
    step: Step
    asked_model: str | None = None
    provider: str | None = None
    lane: Hashable = None
    branch: Hashable = None
    follows: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class TracedTool:
    """A tool's run. `result` holds one tool result, and is None if that is not known."""

    id: str
    name: str
    call_id: str | None = None
    arguments: str | None = None
    result: Message | None = None
    error: str | None = None
    agent: str | None = None
    started_at: datetime | None = None
    duration_ms: float | None = None


@dataclass(slots=True, kw_only=True)
class Trace:
    """`findings` is None unless the trace has been judged and its steps numbered, as in ctxhealth's own export.

    `format` is the provider format that suits its messages best.
    """

    session_id: str
    format: str = "openai-chat"
    calls: list[TracedCall] = field(default_factory=list)
    tools: list[TracedTool] = field(default_factory=list)
    findings: list[Finding] | None = None
    clearings: dict[str, int] = field(default_factory=dict)
    tags: set[str] = field(default_factory=set)
    error: str | None = None
