"""Registers the providers' formats with ctxhealth."""

from ctxhealth.formats.anthropic import AnthropicFormat
from ctxhealth.formats.chat import ChatFormat
from ctxhealth.formats.responses import ResponsesFormat
from ctxhealth.model.format import Format
from ctxhealth.plugins.hooks import hookimpl


@hookimpl
def ctxhealth_formats() -> list[Format]:
    return [ResponsesFormat(), ChatFormat(), AnthropicFormat()]
