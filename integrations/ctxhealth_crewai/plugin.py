"""Registers the adapter, without importing CrewAI."""

from collections.abc import Callable
from typing import Any

from ctxhealth.plugins.adapter import Adapter
from ctxhealth.plugins.hooks import hookimpl


@hookimpl
def ctxhealth_adapters() -> list[Adapter]:
    usage = "step_callback=ContextHealthStepHook()"
    return [Adapter(name="crewai", distribution="crewai", usage=usage, module="crewai", attach=_attach)]


def _attach(**options: Any) -> Callable[[], object]:
    from ctxhealth_crewai.tap import attach

    return attach(**options)
