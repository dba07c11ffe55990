"""Running the compiler, which asks for its input and output and does none: once plainly, and once with asyncio."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ctxhealth.model.errors import InputError

T = TypeVar("T")
# Enough to hide the latency of each, and few enough for a server's limits and the process's open files.
AT_ONCE = 16


@dataclass(frozen=True, slots=True)
class Errand:
    """`call` may return an awaitable. Under asyncio, `acall` takes its place, if there is one."""

    call: Callable[[], object]
    acall: Callable[[], Awaitable[object]] | None = None


# Yields errands that may run at once, and is sent what each returned or raised.
Steps = Generator[Sequence[Errand], list[Any], T]


@dataclass(frozen=True, slots=True)
class _Finished:
    value: Any


def run(steps: Steps[T]) -> T:
    state = _advance(steps, None)
    while not isinstance(state, _Finished):
        state = _advance(steps, list(map(_do, state)))
    result: T = state.value
    return result


async def arun(steps: Steps[T]) -> T:
    """The compiler's own work runs on a thread, so the loop stays free."""
    slots = asyncio.Semaphore(AT_ONCE)

    async def do(errand: Errand) -> object:
        async with slots:
            try:
                outcome = errand.acall() if errand.acall else await asyncio.to_thread(errand.call)
                return await outcome if inspect.isawaitable(outcome) else outcome
            except Exception as error:
                return error

    state = await asyncio.to_thread(_advance, steps, None)
    while not isinstance(state, _Finished):
        state = await asyncio.to_thread(_advance, steps, await asyncio.gather(*map(do, state)))
    result: T = state.value
    return result


def _advance(steps: Steps[T], outcomes: list[Any] | None) -> Sequence[Errand] | _Finished:
    try:
        return next(steps) if outcomes is None else steps.send(outcomes)
    except StopIteration as stop:
        return _Finished(stop.value)


def _do(errand: Errand) -> object:
    try:
        outcome = errand.call()
    except Exception as error:
        return error
    if not inspect.isawaitable(outcome):
        return outcome
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        # With a factory, the runner leaves alone the loop that this thread may keep for later.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(_settled(outcome))
    if inspect.iscoroutine(outcome):
        outcome.close()
    raise InputError("an async hook cannot be awaited from here; use `await pack.acompile()`", "compile")


async def _settled(outcome: Awaitable[object]) -> object:
    try:
        return await outcome
    except Exception as error:
        return error
