"""The step callback."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable
from typing import Any

# Before our own modules: under `start()`, importing CrewAI attaches the adapter, which needs them whole.
import crewai  # noqa: F401

from ctxhealth.model.errors import InputError
from ctxhealth.model.finding import Finding
from ctxhealth.model.settings import Settings
from ctxhealth.repair.policy import Guard
from ctxhealth.runtime.scope import Tags
from ctxhealth.sessions.stores import StoreChoice
from ctxhealth_crewai import tap
from ctxhealth_crewai.monitors import CrewMonitor, Marker


class ContextHealthStepHook(Marker):
    """Records every model call and tool call of the crew or agent whose `step_callback` it is.

    `callback` is your own step callback, which is called as CrewAI would call it. One hook may serve any number of
    crews at once. A `guard` is applied to each request; the agent's own history is never changed. `capture` is
    "redacted", "full" or "metadata".
    """

    def __init__(
        self,
        callback: Callable[[Any], object] | None = None,
        *,
        guard: Guard | None = None,
        session_id: object = None,
        agent: str | None = None,
        tags: Tags = None,
        store: StoreChoice = None,
        capture: str | None = None,
        on_finding: Callable[[Finding], object] | None = None,
        settings: Settings | None = None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise InputError(f"expected a function that takes a step, got {type(callback).__name__}", "callback")
        monitor = CrewMonitor(
            guard=guard,
            session_id=session_id,
            agent=agent,
            tags=tags,
            store=store,
            capture=capture,
            on_finding=on_finding,
            settings=settings,
        )
        super().__init__(monitor)
        self._callback = callback
        weakref.finalize(self, tap.hold())
        if callback is None:
            # CrewAI says this of any callable object, checkpoints or not, and its remedy does not apply to a hook.
            warnings.filterwarnings("ignore", "A ContextHealthStepHook callback cannot be saved", UserWarning)

    def __call__(self, step: Any) -> object:
        """Records nothing: with native tool calling, CrewAI calls this for the final answer alone."""
        return None if self._callback is None else self._callback(step)

    def __deepcopy__(self, memo: object) -> ContextHealthStepHook:
        """A copy of a crew is watched as the original is."""
        return self
