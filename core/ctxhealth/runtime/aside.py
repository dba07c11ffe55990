"""Guarding from async code."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from typing import TypeVar

from ctxhealth.runtime import claims

T = TypeVar("T")


async def aside(work: Callable[..., T], *arguments: object) -> T:
    """Run `review` or `Turn.repair` on a thread. Compressing, and asking the store, would hold up every other task."""
    context = copy_context()
    result = await asyncio.get_running_loop().run_in_executor(None, context.run, work, *arguments)
    if announced := context.run(claims.take_announcement):
        claims.announce(*announced)
    return result
