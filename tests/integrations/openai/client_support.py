"""A hand-written tool loop in each of the three APIs."""

import importlib
import json
import ssl

import pytest

import ctxhealth
from scenarios import INSTRUCTIONS, Scenarios

SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def execute(tools, name, arguments):
    """The tool's output, and whether it failed."""
    try:
        return next(tool for tool in tools if tool.__name__ == name)(**arguments), False
    except ValueError as error:
        return f"Error: {error}", True


class Api:
    def client(self, server, *, asynchronous=False, max_retries=0, **options):
        sdk, prefix = importlib.import_module(self.framework), "Async" if asynchronous else ""
        # Loading the system's certificates would take most of a test's time, and the server has no TLS.
        http = getattr(sdk, f"Default{prefix}HttpxClient")(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        url = getattr(server, f"{self.framework}_url")
        kind = getattr(sdk, prefix + self.client_class)
        return kind(base_url=url, api_key="unused", max_retries=max_retries, http_client=http, **options)


class Chat(Api):
    framework, client_class = "openai", "OpenAI"
    final = "get_final_completion"

    def resource(self, client):
        return client.chat.completions

    def request(self, history, tools=(), *, stream=False):
        request = {"model": "gpt-4o", "messages": [{"role": "system", "content": INSTRUCTIONS}, *history]}
        if tools:
            # The async `stream` of openai 2 takes only strict tools.
            functions = [{"name": tool.__name__, "parameters": SCHEMA, "strict": True} for tool in tools]
            request["tools"] = [{"type": "function", "function": function} for function in functions]
        return request | ({"stream_options": {"include_usage": True}} if stream else {})

    def text(self, response):
        return response.choices[0].message.content

    def follow(self, response, tools):
        """The reply and its tools' results, or nothing if it calls none."""
        message = response.choices[0].message
        results = []
        for call in message.tool_calls or ():
            output, _ = execute(tools, call.function.name, json.loads(call.function.arguments))
            results.append({"role": "tool", "tool_call_id": call.id, "content": output})
        return results and [message, *results]


class Responses(Api):
    framework, client_class = "openai", "OpenAI"
    final = "get_final_response"

    def resource(self, client):
        return client.responses

    def request(self, history, tools=(), *, stream=False):
        offered = [{"type": "function", "name": tool.__name__, "parameters": SCHEMA} for tool in tools]
        return {"model": "gpt-4o", "instructions": INSTRUCTIONS, "input": history, "tools": offered}

    def text(self, response):
        return response.output_text

    def follow(self, response, tools):
        results = []
        for call in (item for item in response.output if item.type == "function_call"):
            output, _ = execute(tools, call.name, json.loads(call.arguments))
            results.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
        return results and [*response.output, *results]


class Messages(Api):
    framework, client_class = "anthropic", "Anthropic"
    final = "get_final_message"

    def resource(self, client):
        return client.messages

    def request(self, history, tools=(), *, stream=False):
        offered = [{"name": tool.__name__, "input_schema": SCHEMA} for tool in tools]
        request = {"model": "claude-sonnet-4-5", "max_tokens": 100, "system": INSTRUCTIONS}
        return request | {"messages": history, "tools": offered}

    def text(self, response):
        return response.content[-1].text

    def follow(self, response, tools):
        results = []
        for call in (block for block in response.content if block.type == "tool_use"):
            output, failed = execute(tools, call.name, call.input)
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": output, "is_error": failed})
        return results and [assistant(response.content), user(results)]


class ClientScenarios(Scenarios):
    @pytest.fixture(autouse=True, params=["wrap", "start"])
    def _way(self, request):
        self.way, self.framework, self.started = request.param, self.api.framework, False
        yield
        ctxhealth.stop()

    def client(self, server, watched, **options):
        client = self.api.client(server, **options)
        if watched and self.way == "wrap":
            return ctxhealth.wrap(client)
        if watched and not self.started:
            self.started = True
            ctxhealth.start()
        return client

    def run(self, server, task, tools, *, watched, stream=False):
        api, history = self.api, [user(task)]
        with self.client(server, watched) as client:
            while True:
                request = api.request(history, tools, stream=stream)
                if stream:
                    with api.resource(client).stream(**request) as events:
                        response = getattr(events, api.final)()
                else:
                    response = api.resource(client).create(**request)
                if not (more := api.follow(response, tools)):
                    return api.text(response)
                history += more

    async def arun(self, server, task, tools, *, watched, stream=False):
        api, history = self.api, [user(task)]
        async with self.client(server, watched, asynchronous=True) as client:
            while True:
                request = api.request(history, tools, stream=stream)
                if stream:
                    async with api.resource(client).stream(**request) as events:
                        response = await getattr(events, api.final)()
                else:
                    response = await api.resource(client).create(**request)
                if not (more := api.follow(response, tools)):
                    return api.text(response)
                history += more
