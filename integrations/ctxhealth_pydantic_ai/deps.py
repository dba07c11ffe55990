"""Deps that share the capability's session."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar, overload

from pydantic_ai.messages import ModelMessage, ModelRequest

import ctxhealth
from ctxhealth.model.errors import InputError, SessionNotFoundError
from ctxhealth.model.finding import Finding
from ctxhealth.packs.compiled import CompiledPack
from ctxhealth.packs.items import Item
from ctxhealth.runtime.process import live_findings
from ctxhealth.runtime.scope import checked_id, current_scope
from ctxhealth.sessions.health import Health
from ctxhealth.sessions.stores import StoreChoice, locate
from ctxhealth_pydantic_ai.decoding import NAME

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Recording(NamedTuple):
    """Where a run is recorded."""

    location: str
    session_id: str
    run_id: str | None


# One deps object may serve many runs at once, so a tool finds its own through the context.
recording: ContextVar[Recording | None] = ContextVar("ctxhealth_pydantic_ai_recording", default=None)


@dataclass(frozen=True)
class LiveHealth(Health):
    """A session's health at the moment it was read."""

    findings: Sequence[Finding]
    _seen: bool

    def _observed(self) -> bool:
        return self._seen

    def to_dict(self) -> dict[str, Any]:
        return self._health_dict()

    def __str__(self) -> str:
        return self._health_text("This session")


class ContextHealthDeps(Generic[T_co]):
    """What `build_deps` returns, and an agent's `deps_type`. `own` is the deps that it wraps."""

    def __init__(
        self,
        own: T_co,
        *,
        session_id: object = None,
        at: int | str | None = None,
        store: StoreChoice = None,
        pack: CompiledPack | None = None,
    ) -> None:
        if not isinstance(pack, CompiledPack | None):
            raise InputError(f"expected what `ContextPack.compile` returns, got {type(pack).__name__}", "pack")
        scope = current_scope()
        self.own, self.pack = own, pack
        self._named = checked_id(session_id)
        self._source = self._named or (scope.session_id if scope else None)
        if at is not None and self._source is None:
            raise InputError("there is no session to go back in; give `session_id` too", "at")
        self._at, self._location = at, locate(store)
        self._latest: Recording | None = None

    @property
    def session_id(self) -> str | None:
        """That of the run in progress, else of the latest run with these deps, else the one that they were given."""
        now = recording.get() or self._latest
        return now.session_id if now else self._source

    @property
    def health(self) -> LiveHealth:
        """What has been found so far, from memory and without waiting. The score is None until a step is analysed."""
        now, session_id = recording.get() or self._latest, self.session_id
        found = live_findings(now.location if now else self._location, session_id) if session_id else None
        return LiveHealth(found or [], found is not None)

    @cached_property
    def items(self) -> Mapping[str, Item]:
        """What the pack included, by name and as its policy left it, for tools to read. Empty without a pack."""
        return {each.item.name: each.item for each in self.pack.included} if self.pack else {}

    @cached_property
    def history(self) -> list[ModelMessage]:
        """A `message_history` that continues the session, empty for a new one. The first use reads the store."""
        if self._source is None:
            return []
        try:
            return list(ctxhealth.resume(self._source, at=self._at, format=NAME, store=self._location).messages)
        except SessionNotFoundError:
            if self._at is not None:
                raise
            return []

    @property
    def instructions(self) -> str | None:
        """The instructions that `history` was sent with. A system prompt is in the history itself."""
        requests = (message for message in reversed(self.history) if isinstance(message, ModelRequest))
        return next((request.instructions for request in requests if request.instructions), None)

    def __repr__(self) -> str:
        return f"ContextHealthDeps({self.own!r}, session_id={self.session_id!r})"


@overload
def build_deps(
    *,
    session_id: object = None,
    at: int | str | None = None,
    store: StoreChoice = None,
    pack: CompiledPack | None = None,
) -> ContextHealthDeps[None]: ...
@overload
def build_deps(
    own: T,
    /,
    *,
    session_id: object = None,
    at: int | str | None = None,
    store: StoreChoice = None,
    pack: CompiledPack | None = None,
) -> ContextHealthDeps[T]: ...
def build_deps(
    own: object = None,
    /,
    *,
    session_id: object = None,
    at: int | str | None = None,
    store: StoreChoice = None,
    pack: CompiledPack | None = None,
) -> ContextHealthDeps[object]:
    """Wrap your deps, if you have any, in ones that know the session that `ContextHealthCapability` records.

    `session_id` names the session to continue or begin. `at` and `store` say where its history is read, as in `resume`.
    `pack` lets tools read a compiled pack; its `to_request("pydantic-ai")` is what sends it to the model.
    """
    return ContextHealthDeps(own, session_id=session_id, at=at, store=store, pack=pack)
