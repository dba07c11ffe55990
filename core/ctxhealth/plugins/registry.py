"""Finds plugins, and keeps a broken one from affecting the others."""

from __future__ import annotations

import functools
from importlib.metadata import entry_points
from typing import Any

import pluggy

from ctxhealth.model.errors import ContextHealthError
from ctxhealth.plugins import hooks
from ctxhealth.plugins.faults import note_fault


@functools.cache
def manager() -> pluggy.PluginManager:
    """The process's plugins, loaded from the `ctxhealth` entry point group on first use."""
    plugins = pluggy.PluginManager(hooks.PROJECT)
    plugins.add_hookspecs(hooks)
    found = entry_points(group=hooks.PROJECT)
    if not found:
        raise ContextHealthError("ctxhealth's entry points are missing: install it with pip, or bundle its metadata")
    for entry in sorted(found, key=lambda entry: entry.name):
        try:
            plugins.register(entry.load(), entry.value)
        except Exception as error:
            note_fault(f"plugin {entry.name!r} did not load", error)
    return plugins


def collect(hook: str) -> list[Any]:
    """Everything that plugins offer through a hook that returns several things."""
    offered: list[Any] = []
    for implementation in getattr(manager().hook, hook).get_hookimpls():
        try:
            offered += list(implementation.function() or ())
        except Exception as error:
            note_fault(f"plugin {implementation.plugin_name!r} failed in {hook}", error)
    return offered


def first(hook: str, **arguments: object) -> Any:
    """The first answer that is not None, in pluggy's calling order."""
    for implementation in reversed(getattr(manager().hook, hook).get_hookimpls()):
        try:
            answer = implementation.function(*(arguments[name] for name in implementation.argnames))
        except Exception as error:
            note_fault(f"plugin {implementation.plugin_name!r} failed in {hook}", error)
            continue
        if answer is not None:
            return answer
    return None
