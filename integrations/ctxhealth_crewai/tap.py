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
from crewai.llms.base_llm import BaseLLM
from wrapt import FunctionWrapper

from ctxhealth.plugins.forks import at_fork
from ctxhealth.runtime.runs import harmless
from ctxhealth_crewai.guarding import count_tokens, guarded_acall, guarded_call, needs_summary
from ctxhealth_crewai.kickoffs import reserve_session
from ctxhealth_crewai.listener import Listener, is_guarded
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
            _wrap(owner, name, wrapper)
    return lambda: _release(holder)


def attach(**options: Any) -> Callable[[], None]:
    monitor, release = CrewMonitor(**options), hold()
    everywhere.append(monitor)

    def detach() -> None:
        everywhere.remove(monitor)
        release()

    return detach


def _wrap(owner: type, name: str, wrapper: Callable[..., object]) -> None:
    if (owner, name) not in _wrapped:
        original = inspect.getattr_static(owner, name)
        _wrapped[owner, name] = original, (ours := FunctionWrapper(original, wrapper))
        setattr(owner, name, ours)


@harmless
def _wrap_models(owner: type[BaseLLM] = BaseLLM) -> None:
    """Each provider has a class of its own, which CrewAI imports on first use."""
    with _lock:
        for name in _MODEL_WRAPPERS.keys() & vars(owner).keys():
            if not getattr(vars(owner)[name], "__isabstractmethod__", False):
                _wrap(owner, name, _MODEL_WRAPPERS[name])
        for subclass in owner.__subclasses__():
            _wrap_models(subclass)


def _release(holder: object) -> None:
    with _lock:
        _holders.discard(holder)
        for (owner, name), (original, ours) in () if _holders else _wrapped.copy().items():
            # Where another library has wrapped ours since, restoring would remove theirs.
            if inspect.getattr_static(owner, name) is ours:
                setattr(owner, name, original)
                _wrapped.pop((owner, name), None)


def _emit(emit: Callable[..., object], bus: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    _hear(*args, **kwargs)
    return emit(*args, **kwargs)


def _hear(source: object, event: Any) -> None:
    _listener.hear(source, event)
    if getattr(event, "type", None) in _STARTS and is_guarded():
        _wrap_models()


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
_MODEL_WRAPPERS: dict[str, Callable[..., object]] = {
    "call": guarded_call,
    "acall": guarded_acall,
    "is_context_window_overflowing_threshold": needs_summary,
    "get_input_tokens_count": count_tokens,
}
_STARTS = ("crew_kickoff_started", "agent_execution_started", "lite_agent_execution_started")
at_fork(in_child=_new_lock)
