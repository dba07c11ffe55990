"""Hears CrewAI's events as they are emitted, for as long as anything is watching.

A listener on the bus would run later on a pool of threads, in no order. It could not claim a call before the SDK
makes it, and `flush()` could not wait for it.
"""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from typing import Any

from crewai import Crew
from crewai.events.event_bus import CrewAIEventsBus
from wrapt import FunctionWrapper

from ctxhealth.plugins.forks import at_fork
from ctxhealth_crewai.kickoffs import reserve_session
from ctxhealth_crewai.listener import Listener
from ctxhealth_crewai.monitors import CrewMonitor, everywhere

# Reentrant, since the garbage collector may release a hook while its thread is in here.
_lock = threading.RLock()
_holders: set[object] = set()
_wrapped: dict[tuple[type, str], tuple[object, object]] = {}


def hold() -> Callable[[], None]:
    """Wraps CrewAI's methods, until this and every other holder has called what is returned."""
    holder = object()
    with _lock:
        _holders.add(holder)
        for (owner, name), wrapper in _WRAPPERS.items():
            if (owner, name) not in _wrapped:
                original = inspect.getattr_static(owner, name)
                _wrapped[owner, name] = original, (ours := FunctionWrapper(original, wrapper))
                setattr(owner, name, ours)
    return lambda: _release(holder)


def attach(**options: Any) -> Callable[[], None]:
    monitor, release = CrewMonitor(**options), hold()
    everywhere.append(monitor)

    def detach() -> None:
        everywhere.remove(monitor)
        release()

    return detach


def _release(holder: object) -> None:
    with _lock:
        _holders.discard(holder)
        for (owner, name), (original, ours) in () if _holders else _wrapped.copy().items():
            # Where another library has wrapped ours since, restoring would remove theirs.
            if inspect.getattr_static(owner, name) is ours:
                setattr(owner, name, original)
                _wrapped.pop((owner, name), None)


def _emit(emit: Callable[..., object], bus: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    _listener.hear(*args, **kwargs)
    return emit(*args, **kwargs)


def _kickoff(kickoff: Callable[..., object], crew: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    if getattr(crew, "stream", False):
        reserve_session(crew)
    return kickoff(*args, **kwargs)


def _threaded(kickoff: Callable[..., object], crew: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    reserve_session(crew)
    return kickoff(*args, **kwargs)


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


_listener = Listener(hold)
_WRAPPERS: dict[tuple[type, str], Callable[..., object]] = {
    (CrewAIEventsBus, "emit"): _emit,
    (Crew, "kickoff"): _kickoff,
    (Crew, "akickoff"): _kickoff,
    (Crew, "kickoff_async"): _threaded,
}
at_fork(in_child=_new_lock)
