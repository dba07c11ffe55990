import asyncio
import functools
import ssl

import openai
from agents import (
    Agent,
    FunctionTool,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    function_tool,
    set_trace_processors,
)

from ctxhealth import Session, get_session_id
from ctxhealth_openai_agents import ContextHealthProcessor
from scenarios import INSTRUCTIONS, TASK, reserve, stock

# Loading certificates takes longer than a whole run.
_tls = functools.cache(ssl.create_default_context)


def watch(**options):
    set_trace_processors([processor := ContextHealthProcessor(**options)])
    return processor


def client_for(server, on_request=None):
    hooks = {"request": [on_request] if on_request else []}
    http = openai.DefaultAsyncHttpxClient(verify=_tls(), event_hooks=hooks, headers={"Connection": "close"})
    return openai.AsyncOpenAI(base_url=server.openai_url, api_key="unused", max_retries=0, http_client=http)


def agent_for(server, api, name="clerk", *, tools=(stock, reserve), on_request=None, **fields):
    client = client_for(server, on_request)
    model = (OpenAIChatCompletionsModel if api == "chat" else OpenAIResponsesModel)("gpt-4o", client)
    tools = [tool if isinstance(tool, FunctionTool) else function_tool(tool) for tool in tools]
    fields = {"instructions": INSTRUCTIONS, "model_settings": ModelSettings(include_usage=True)} | fields
    return Agent(name=name, model=model, tools=tools, **fields)


async def arun(agent, task=TASK, *, stream=False, **options):
    if not stream:
        return await Runner.run(agent, task, **options)
    result = Runner.run_streamed(agent, task, **options)
    async for _ in result.stream_events():
        pass
    return result


def run(agent, task=TASK, **options):
    return asyncio.run(arun(agent, task, **options))


def latest():
    return Session.load(get_session_id())
