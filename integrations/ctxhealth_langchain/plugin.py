"""Registers LangChain's messages and adapter, without importing LangChain."""

from ctxhealth.model.format import Format
from ctxhealth.plugins.adapter import Adapter
from ctxhealth.plugins.hooks import hookimpl
from ctxhealth_langchain.messages import LangChainFormat


@hookimpl
def ctxhealth_formats() -> list[Format]:
    return [LangChainFormat()]


@hookimpl
def ctxhealth_adapters() -> list[Adapter]:
    return [Adapter(name="langchain", distribution="langchain-core", usage="callbacks=[ContextHealthHandler()]")]
