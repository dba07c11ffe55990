"""Imports the SDK before the processor.

After `start()`, importing the SDK attaches a processor, which fails if the processor's module is half imported.
"""

import agents.tracing  # noqa: F401

from ctxhealth_openai_agents.filter import ContextHealthFilter
from ctxhealth_openai_agents.processor import ContextHealthProcessor

__all__ = ["ContextHealthFilter", "ContextHealthProcessor"]
