"""Registers PydanticAI's messages and adapter, without importing PydanticAI."""

from ctxhealth.model.format import Format
from ctxhealth.plugins.adapter import Adapter
from ctxhealth.plugins.hooks import hookimpl
from ctxhealth_pydantic_ai.messages import PydanticAIFormat


@hookimpl
def ctxhealth_formats() -> list[Format]:
    return [PydanticAIFormat()]


@hookimpl
def ctxhealth_adapters() -> list[Adapter]:
    # No `attach`: the one global hook, `Agent.instrument_all`, holds a single setting that belongs to the host.
    usage = "capabilities=[ContextHealthCapability()]"
    return [Adapter(name="pydantic-ai", distribution="pydantic-ai-slim", usage=usage)]
