"""Which monitors watch a crew or an agent."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

from ctxhealth.repair.policy import Guard, checked_guard
from ctxhealth.runtime.monitor import Monitor
from ctxhealth_crewai.payloads import freeze


class CrewMonitor(Monitor):
    _freeze = staticmethod(freeze)

    def __init__(self, *, guard: Guard | None = None, **options: Any) -> None:
        self.guard = checked_guard(guard)
        super().__init__(framework="crewai", format="openai-chat", **options)


class Marker:
    """A step callback that marks its crew or agent as watched."""

    def __init__(self, monitor: CrewMonitor) -> None:
        self._monitor = monitor
        self._borrowers: WeakValueDictionary[int, Any] = WeakValueDictionary()


# Those of `start()`, which watch every crew.
everywhere: list[CrewMonitor] = []


def monitors_of(owners: Iterable[object]) -> list[CrewMonitor]:
    """The monitors that these crews and agents were given, in their order."""
    return [marker._monitor for owner in owners if (marker := _marker(owner)) and id(owner) not in marker._borrowers]


def agents_of(crew: Any) -> list[Any]:
    agents = [*crew.agents, *(task.agent for task in crew.tasks), crew.manager_agent]
    return [agent for agent in agents if agent is not None]


def note_borrowers(crew: Any) -> None:
    """A crew leaves its step callback on its agents for good, which must not mark the next crew that they join."""
    if marker := _marker(crew):
        for agent in agents_of(crew):
            if not getattr(agent, "step_callback", None):
                marker._borrowers[id(agent)] = agent


def _marker(owner: object) -> Marker | None:
    callback = getattr(owner, "step_callback", None)
    return callback if isinstance(callback, Marker) else None
