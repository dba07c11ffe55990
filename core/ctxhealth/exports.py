"""Exports that are imported on first use, so that importing a package costs almost nothing."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any


def lazy_exports(
    namespace: dict[str, Any], names_by_module: Mapping[str, Iterable[str]], *, extra: str | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `extra` is the one that installs what the modules import."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        try:
            namespace[name] = getattr(importlib.import_module(homes[name]), name)
        except ModuleNotFoundError as error:
            if extra is None:
                raise
            remedy = f"{name} needs {error.name}: install ctxhealth with its [{extra}] extra"
            raise ModuleNotFoundError(remedy, name=error.name) from None
        return namespace[name]

    return get, lambda: sorted({*namespace, *homes})
