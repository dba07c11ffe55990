"""ctxhealth for LangChain: pass `ContextHealthHandler()` in a run's callbacks."""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth_langchain.handler import ContextHealthHandler

__all__ = ["ContextHealthHandler"]

__getattr__, __dir__ = lazy_exports(globals(), {"ctxhealth_langchain.handler": __all__}, extra="langchain")
