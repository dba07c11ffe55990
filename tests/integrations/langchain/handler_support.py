"""Real models pointed at the loopback server, and a comparison of the record with what that server received."""

import json

from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from ctxhealth import Session, sql
from loopback import Call, Reply
from loopback.request import canonical_json, text_of

APIS = ["chat", "responses", "anthropic"]
QUESTION = {"messages": [("user", "What is 1 + 2?")]}
ADDITION = [Reply("Adding.", calls=[Call("add", {"a": 1, "b": 2}, id="call_add")]), "It is 3."]


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def model_for(server, api="chat", **options):
    options = {"api_key": "unused", "max_retries": 0} | options
    if api == "anthropic":
        return ChatAnthropic(**{"model": "claude-sonnet-4-5", "base_url": server.anthropic_url} | options)
    defaults = {"model": "gpt-4o", "base_url": server.openai_url, "use_responses_api": api == "responses"}
    return ChatOpenAI(**defaults | options)


def adding(request):
    """A script for any number of conversations at once."""
    return "It is 3." if request.tool_results else Reply(calls=[Call("add", {"a": 1, "b": 2})])


def watched(*handlers, **configurable):
    return {"callbacks": list(handlers), "configurable": configurable}


def rows(query):
    return sql(query).fetchall()


def column(query):
    return [value for (value,) in rows(query)]


def sessions():
    return [Session.load(each) for each in column("SELECT session_id FROM sessions ORDER BY started_at")]


def only_session():
    (session,) = sessions()
    return session


def assert_recorded_as_received(server):
    recorded = [_recorded(step) for session in sessions() for step in session.steps]
    assert recorded
    assert sorted(recorded, key=json.dumps) == sorted(map(_received, server.requests), key=json.dumps)


def _recorded(step):
    said = []
    for message in step.request:
        said += [[message.role, message.text]] if message.text else []
        said += [["call", call.id, call.name, canonical_json(call.arguments)] for call in message.tool_calls]
        said += [["result", result.call_id, result.text] for result in message.tool_results]
    tools = [[each.name, each.description, canonical_json(each.parameters)] for each in step.tools or ()]
    return [step.model, tools, said]


def _received(request):
    """Reads all three wire formats without ctxhealth's help."""
    body = request.body
    said = [["system", text_of(body["system"])]] if body.get("system") else []
    for item in body.get("messages") or body["input"]:
        content = item.get("content")
        if item.get("type") == "function_call":
            said.append(["call", item["call_id"], item["name"], canonical_json(item["arguments"])])
        elif item.get("type") == "function_call_output":
            said.append(["result", item["call_id"], text_of(item["output"])])
        elif item.get("role") == "tool":
            said.append(["result", item["tool_call_id"], text_of(content)])
        elif text_of(content):
            said.append([item["role"], text_of(content)])
        for call in item.get("tool_calls", ()):
            said.append(["call", call["id"], call["function"]["name"], canonical_json(call["function"]["arguments"])])
        for block in content if isinstance(content, list) else ():
            if block["type"] == "tool_use":
                said.append(["call", block["id"], block["name"], canonical_json(block["input"])])
            elif block["type"] == "tool_result":
                said.append(["result", block["tool_use_id"], text_of(block["content"])])
    tools = [
        [each["name"], each["description"], canonical_json(each.get("parameters") or each["input_schema"])]
        for each in (each.get("function", each) for each in body.get("tools", ()))
    ]
    return [body["model"], tools, said]
