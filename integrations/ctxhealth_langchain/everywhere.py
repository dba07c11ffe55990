"""Giving every LangChain run in the process a handler, for `ctxhealth.start()`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from langchain_core.tracers.context import register_configure_hook

from ctxhealth_langchain.handler import ContextHealthHandler


class _Slot:
    """Stands where LangChain expects a context variable, whose value threads that are already running would not see."""

    handler: ContextHealthHandler | None = None

    def get(self) -> ContextHealthHandler | None:
        return self.handler


@functools.cache
def _slot() -> _Slot:
    """LangChain cannot forget a hook, so there is one, which is empty while we are stopped."""
    slot: Any = _Slot()
    # Naming the class makes LangChain prefer a handler that the user passed.
    register_configure_hook(slot, inheritable=True, handle_class=ContextHealthHandler)
    return slot  # type: ignore[no-any-return]


def attach(**options: Any) -> Callable[[], None]:
    slot = _slot()
    slot.handler = handler = ContextHealthHandler(**options)

    def detach() -> None:
        if slot.handler is handler:
            slot.handler = None

    return detach
