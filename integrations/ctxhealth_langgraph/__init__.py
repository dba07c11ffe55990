"""ctxhealth for LangGraph: compile a graph with `checkpointer=ContextHealthSaver()`.

PYTEST_DONT_REWRITE
"""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth_langgraph.saver import ContextHealthSaver

__all__ = ["ContextHealthSaver"]

__getattr__, __dir__ = lazy_exports(globals(), {"ctxhealth_langgraph.saver": __all__}, extra="langgraph")
