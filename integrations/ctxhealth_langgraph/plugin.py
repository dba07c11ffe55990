"""Registers the adapter, without importing LangGraph."""

from ctxhealth.plugins.adapter import Adapter
from ctxhealth.plugins.hooks import hookimpl


@hookimpl
def ctxhealth_adapters() -> list[Adapter]:
    return [Adapter(name="langgraph", distribution="langgraph", usage="checkpointer=ContextHealthSaver()")]
