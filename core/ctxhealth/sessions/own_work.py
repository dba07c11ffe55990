"""Calling the user's models and tools on our own behalf."""

from __future__ import annotations

import functools
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

_is_ours: ContextVar[bool] = ContextVar("ctxhealth_own_work", default=False)


def is_own_work() -> bool:
    """Whether ctxhealth made the current call. Such a call is no step of the user's run, and is not guarded."""
    return _is_ours.get()


def call_for_ourselves(work: Callable[[], object]) -> Any:
    """The result of sync or async work. It blocks, also inside a running event loop."""
    token = _is_ours.set(True)
    try:
        result = work()
        return _wait_for(result) if inspect.isawaitable(result) else result
    finally:
        _is_ours.reset(token)


def _wait_for(result: Awaitable[object]) -> object:
    import asyncio

    async def wait() -> object:
        return await result

    future = asyncio.run_coroutine_threadsafe(wait(), _loop(os.getpid()))
    try:
        return future.result()
    finally:
        future.cancel()


@functools.cache
def _loop(pid: int) -> asyncio.AbstractEventLoop:
    """One loop that lasts, because an async client keeps connections that die with the loop that opened them."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ctxhealth-async", daemon=True).start()
    return loop
