"""Registers LangChain's messages and adapter, without importing LangChain."""

from collections.abc import Callable

from ctxhealth.model.format import Format
from ctxhealth.plugins.adapter import Adapter
from ctxhealth.plugins.hooks import hookimpl
from ctxhealth_langchain.messages import LangChainFormat


@hookimpl
def ctxhealth_formats() -> list[Format]:
    return [LangChainFormat()]


@hookimpl
def ctxhealth_adapters() -> list[Adapter]:
    usage = "callbacks=[ContextHealthHandler()]"
    return [
        Adapter(name="langchain", distribution="langchain-core", usage=usage, module="langchain_core", attach=_attach)
    ]


def _attach(**options: object) -> Callable[[], None]:
    from ctxhealth_langchain.everywhere import attach

    return attach(**options)
