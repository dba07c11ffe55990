"""Registers the adapter, without importing the OpenAI Agents SDK."""

import sys
from collections.abc import Callable
from typing import Any

from ctxhealth.plugins.adapter import Adapter
from ctxhealth.plugins.hooks import hookimpl


@hookimpl
def ctxhealth_adapters() -> list[Adapter]:
    usage = "set_trace_processors([ContextHealthProcessor()])"
    return [Adapter(name="openai-agents", distribution="openai-agents", usage=usage, module="agents", attach=_attach)]


def _attach(**options: Any) -> Callable[[], object]:
    # Many applications have a package of their own by this name.
    if "agents.tracing.processor_interface" not in sys.modules:
        return lambda: None

    from ctxhealth_openai_agents.attaching import attach

    return attach(**options)
