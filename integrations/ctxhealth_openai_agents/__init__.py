"""ctxhealth for the OpenAI Agents SDK: register `ContextHealthProcessor()` as a trace processor."""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth_openai_agents.processor import ContextHealthProcessor

__all__ = ["ContextHealthProcessor"]

__getattr__, __dir__ = lazy_exports(globals(), {"ctxhealth_openai_agents.loading": __all__}, extra="openai-agents")
