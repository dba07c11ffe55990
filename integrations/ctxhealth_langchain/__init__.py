"""ctxhealth for LangChain: `ContextHealthHandler()` in a run's callbacks, or `ContextHealthMiddleware` in an agent.

PYTEST_DONT_REWRITE
"""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth_langchain.handler import ContextHealthHandler
    from ctxhealth_langchain.middleware import ContextHealthMiddleware

__all__ = ["ContextHealthHandler", "ContextHealthMiddleware"]

__getattr__, __dir__ = lazy_exports(
    globals(),
    {
        "ctxhealth_langchain.handler": ["ContextHealthHandler"],
        "ctxhealth_langchain.middleware": ["ContextHealthMiddleware"],
    },
    extra="langchain",
)
