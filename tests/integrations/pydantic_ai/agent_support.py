"""Real models pointed at the loopback server, and a comparison of the record with what that server received."""

import ssl

import anthropic
import openai
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from ctxhealth import Session, sql
from ctxhealth_pydantic_ai import ContextHealthCapability
from loopback import Call, Reply
from loopback.request import canonical_json

APIS = ["chat", "responses", "anthropic"]
QUESTION = "What is 1 + 2?"
ADDITION = [Reply("Adding.", calls=[Call("add", {"a": 1, "b": 2}, id="call_add")]), "It is 3."]
# Otherwise each client loads the system's certificates, which takes longer than the test.
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def model_for(server, api="chat", name=None, **options):
    if api == "anthropic":
        client = _client(anthropic, anthropic.AsyncAnthropic, server.anthropic_url)
        return AnthropicModel("claude-sonnet-4-5", provider=AnthropicProvider(anthropic_client=client), **options)
    client = _client(openai, openai.AsyncOpenAI, server.openai_url)
    kind = OpenAIResponsesModel if api == "responses" else OpenAIChatModel
    return kind(name or "gpt-4o", provider=OpenAIProvider(openai_client=client), **options)


def _client(sdk, kind, url):
    return kind(api_key="unused", base_url=url, max_retries=0, http_client=sdk.DefaultAsyncHttpxClient(verify=_TLS))


def agent_for(server, api="chat", **options):
    return Agent(model_for(server, api), **{"tools": [add], "capabilities": [ContextHealthCapability()]} | options)


async def streamed(agent, prompt=QUESTION):
    async with agent.run_stream(prompt) as result:
        return await result.get_output()


def rows(query):
    return sql(query).fetchall()


def only_session():
    [(session_id,)] = rows("SELECT session_id FROM sessions")
    return Session.load(session_id)


def alarms(session):
    return [finding.kind for finding in session.findings if finding.severity > "info"]


def assert_recorded_as_received(server):
    steps = only_session().steps
    assert len(steps) == len(server.requests)
    for step, request in zip(steps, server.requests, strict=True):
        said = []
        for tool in step.tools:
            said += [tool.name, tool.description, canonical_json(tool.parameters)]
        for message in step.request:
            said += [message.text, *(result.text for result in message.tool_results)]
            said += [text for call in message.tool_calls for text in (call.name, canonical_json(call.arguments))]
        # The APIs differ in the white space between instructions.
        assert "\n".join(said).split() == request.text.split()
        assert step.model == request.body["model"]
