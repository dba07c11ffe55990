"""ctxhealth for the OpenAI Agents SDK: `ContextHealthProcessor` watches every run, and `ContextHealthFilter` guards.

PYTEST_DONT_REWRITE
"""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth_openai_agents.filter import ContextHealthFilter
    from ctxhealth_openai_agents.processor import ContextHealthProcessor

__all__ = ["ContextHealthFilter", "ContextHealthProcessor"]

__getattr__, __dir__ = lazy_exports(globals(), {"ctxhealth_openai_agents.loading": __all__}, extra="openai-agents")
