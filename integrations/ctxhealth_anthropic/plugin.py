"""Registers the adapter, without importing the Anthropic client."""

from ctxhealth.plugins.adapter import Adapter
from ctxhealth.plugins.hooks import hookimpl
from ctxhealth.runtime.clients.sdk import Route, adapter_for
from ctxhealth_anthropic.closing import message_closing
from ctxhealth_anthropic.streams import MessageAssembler


@hookimpl
def ctxhealth_adapters() -> list[Adapter]:
    return [adapter_for("anthropic", {"/v1/messages": Route("anthropic", MessageAssembler, message_closing)})]
