"""A health check of one list of messages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ctxhealth.formats.conversation import read
from ctxhealth.formats.tools import read_tools
from ctxhealth.model.errors import InputError
from ctxhealth.model.finding import Finding
from ctxhealth.model.settings import Settings
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.sessions.health import Health
from ctxhealth.sessions.transcripts import analyse_transcript
from ctxhealth.text.prices import model_facts
from ctxhealth.text.quoting import counted
from ctxhealth.text.tokens import ESTIMATE, Tokenizer
from ctxhealth.text.vocabulary import TokenizerChoice, resolve_tokenizer


@dataclass(frozen=True, kw_only=True)
class ScanResult(Health):
    """`tokens` is the size of all the messages and tools as one request, by the tokenizer named."""

    findings: Sequence[Finding] = field(repr=False)
    message_count: int
    step_count: int
    tokens: int
    tokenizer: str
    context_window: int | None

    def _observed(self) -> bool:
        return self.message_count > 0 or bool(self.findings)

    def to_dict(self) -> dict[str, Any]:
        sizes = ("message_count", "step_count", "tokens", "tokenizer", "context_window")
        return {name: getattr(self, name) for name in sizes} | self._health_dict()

    def __str__(self) -> str:
        return self._health_text(f"{counted(self.message_count, 'message')}, {self.tokens:,} tokens ({self.tokenizer})")


def scan(
    messages: object,
    *,
    tools: object = None,
    model: str | None = None,
    tokenizer: TokenizerChoice | None = None,
    settings: Settings | None = None,
) -> ScanResult:
    """Check a transcript or a request body, in any registered format. Stores nothing and calls nothing.

    Tokens are estimated unless `tokenizer` is "auto" (the model's tiktoken vocabulary), a vocabulary's name or a
    function that counts a text's tokens.
    """
    settings = resolve_settings(settings)
    given, model = read(messages), checked_model(model)
    given = replace(given, tools=given.tools if tools is None else read_tools(tools), model=model or given.model)
    counter = counter_for(tokenizer, given.model)
    steps, findings = analyse_transcript(given, settings)
    return ScanResult(
        findings=findings,
        message_count=len(given.messages),
        step_count=len(steps),
        tokens=counter.request(given.messages, given.tools) if given.messages else 0,
        tokenizer=counter.name,
        context_window=model_facts(given.model, overrides=settings.models).context_window,
    )


def checked_model(model: object) -> str | None:
    if not isinstance(model, str | None):
        raise InputError(f"expected a model's name, got {type(model).__name__}", "model")
    return model


def counter_for(choice: TokenizerChoice | None, model: str | None) -> Tokenizer:
    """A report has no cap to keep, so its estimate need not err high."""
    return ESTIMATE if choice in (None, ESTIMATE.name) else resolve_tokenizer(choice, model=model)
