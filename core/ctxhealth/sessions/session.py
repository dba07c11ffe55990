"""A session's steps and findings, from the store or from saved messages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ctxhealth.formats.conversation import read
from ctxhealth.formats.tools import read_tools
from ctxhealth.model.errors import InputError, SessionNotFoundError
from ctxhealth.model.finding import Finding
from ctxhealth.model.intervention import Intervention
from ctxhealth.model.message import Message
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.sessions.health import Health
from ctxhealth.sessions.loading import (
    load_checkpoints,
    load_findings,
    load_interventions,
    load_messages,
    load_results,
    load_steps,
)
from ctxhealth.sessions.stores import StoreChoice, locate, open_for_reading
from ctxhealth.sessions.transcripts import analyse_calls, analyse_transcript
from ctxhealth.text.quoting import counted, printable, quote


@dataclass(frozen=True, kw_only=True)
class Session(Health):
    """Steps that belong together, and what was found in them. Get one from `load`, `from_messages` or `from_calls`.

    `error` is what the last failed run raised. `capture` is the most restrictive mode in which a step was stored.
    A replay has the `parent_id` of the session that it replays, and the `parent_step` from which it does.
    """

    id: str | None = None
    steps: Sequence[Step] = field(repr=False)
    findings: Sequence[Finding] = field(repr=False)
    interventions: Sequence[Intervention] = field(default=(), repr=False)
    checkpoints: Mapping[str, int] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    error: str | None = None
    capture: str = "full"
    parent_id: str | None = None
    parent_step: int | None = None
    # The store that it was loaded from.
    _store: str | None = field(default=None, repr=False, compare=False)
    # By step, what came back after its reply, whether or not a later request shows it.
    _returned: Mapping[int, Sequence[Message]] = field(default_factory=dict, repr=False, compare=False)
    # The last step before `error`.
    _failed_at: int | None = field(default=None, repr=False, compare=False)
    # Of a plain transcript, each message's index in the list as given.
    _positions: Sequence[int | None] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_messages(cls, messages: object, *, tools: object = None, settings: Settings | None = None) -> Session:
        """Analyse one transcript, in which each assistant message is a step."""
        conversation = read(messages)
        if tools is not None:
            conversation = replace(conversation, tools=read_tools(tools))
        steps, findings = analyse_transcript(conversation, resolve_settings(settings))
        ending = {steps[-1].number: conversation.messages[len(steps[-1].request) + 1 :]} if steps else {}
        return cls(steps=steps, findings=findings, _returned=ending, _positions=conversation.positions)

    @classmethod
    def from_calls(
        cls, calls: Iterable[tuple[object, object]], *, tools: object = None, settings: Settings | None = None
    ) -> Session:
        """Analyse (request, reply) pairs, which also show what was dropped from one request to the next."""
        steps, findings = analyse_calls(calls, tools, resolve_settings(settings))
        return cls(steps=steps, findings=findings)

    @classmethod
    def load(cls, session_id: str, *, store: StoreChoice = None) -> Session:
        """A recorded session, with the findings that were raised while it ran."""
        opened = open_for_reading(store)
        rows = opened.session_rows(str(session_id))
        if not any(rows.values()):
            raise SessionNotFoundError(f"{opened.location}: no session {str(session_id)!r}")
        modes = {row["capture"] for row in rows["steps"]}
        messages = load_messages(rows)
        failure: Mapping[str, Any] = max(rows["run_errors"], key=lambda row: row["failed_at"], default={})
        parent: Mapping[str, Any] = next(iter(rows["parents"]), {})
        return cls(
            _store=locate(store),
            parent_id=parent.get("parent_id"),
            parent_step=parent.get("step"),
            _returned=load_results(rows, messages),
            id=str(session_id),
            steps=load_steps(rows, messages),
            interventions=load_interventions(rows, messages),
            findings=load_findings(rows),
            checkpoints=load_checkpoints(rows),
            tags=tuple(sorted(row["tag"] for row in rows["tags"])),
            error=failure.get("error"),
            _failed_at=failure.get("step"),
            capture=next((mode for mode in ("metadata", "redacted") if mode in modes), "full"),
        )

    @property
    def recommendation(self) -> str:
        """The next thing to do."""
        if self.steps and self.steps[-1].error and not self.breakdown:
            return f"The context shows no fault, but the last call failed: {quote(self.steps[-1].error)}"
        return super().recommendation

    @property
    def _is_transcript(self) -> bool:
        return self._positions is not None

    def _observed(self) -> bool:
        return bool(self.findings) or any(step.request or not step.partial for step in self.steps)

    def to_dict(self) -> dict[str, Any]:
        facts = {"session_id": self.id, "tags": list(self.tags), "error": self.error, "capture": self.capture}
        return (
            facts
            | {"parent_id": self.parent_id, "parent_step": self.parent_step}
            | {"checkpoints": dict(self.checkpoints)}
            | self._health_dict()
            | {"interventions": [act.to_dict() for act in self.interventions]}
            | {"steps": [step.to_dict() for step in self.steps]}
        )

    def __str__(self) -> str:
        failed = sum(step.error is not None for step in self.steps)
        steps = counted(len(self.steps), "step") + f" ({failed} failed)" * bool(failed)
        health = self._health_text(printable(f"Session {self.id or ''}".strip()) + f", {steps}")
        return "\n".join([health, *(printable(f"Guard: {act}") for act in self.interventions)])


def session_of(given: object, store: StoreChoice) -> Session:
    """A session, given as itself or by its id."""
    if isinstance(given, Session):
        return given
    if not isinstance(given, str):
        advice = "; for messages, use Session.from_messages" * isinstance(given, list | dict)
        raise InputError(f"expected a Session or its id, got {type(given).__name__}{advice}", "session")
    return Session.load(given, store=store)
