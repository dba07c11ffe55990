"""Registers the adapter, without importing the OpenAI client."""

from ctxhealth.plugins.adapter import Adapter
from ctxhealth.plugins.hooks import hookimpl
from ctxhealth.runtime.clients.sdk import Route, adapter_for
from ctxhealth_openai.closing import chat_closing, responses_closing
from ctxhealth_openai.streams import ChatAssembler, ResponsesAssembler


@hookimpl
def ctxhealth_adapters() -> list[Adapter]:
    routes = {
        "/chat/completions": Route("openai-chat", ChatAssembler, chat_closing),
        "/responses": Route("openai-responses", ResponsesAssembler, responses_closing),
    }
    return [adapter_for("openai", routes)]
