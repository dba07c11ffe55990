"""Plays a saved OpenAI chat transcript through a real LangChain agent."""

import json
from itertools import pairwise

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI

from ctxhealth_langchain import ContextHealthHandler
from loopback import Call, Loopback, Reply


def play(messages, session_id):
    """The model gives the transcript's replies and the tools its results. A result that it lacks is never sent."""
    replies = [each for each in messages if each["role"] == "assistant"]
    results = {each["tool_call_id"]: each["content"] for each in messages if each["role"] == "tool"}
    names = {call["function"]["name"] for reply in replies for call in reply.get("tool_calls") or ()}
    tools = [StructuredTool(name=name, description=name, args_schema={"type": "object"}, func=dict) for name in names]

    @wrap_tool_call
    def recorded_result(request, handler):
        call_id = request.tool_call["id"]
        return ToolMessage(results.get(call_id, ""), tool_call_id=call_id)

    @wrap_model_call
    def lose_results(request, handler):
        kept = [each for each in request.messages if each.type != "tool" or each.tool_call_id in results]
        return handler(request.override(messages=kept))

    with Loopback(list(map(_scripted, replies)), strict=False) as server:
        model = ChatOpenAI(model="gpt-4o", base_url=server.openai_url, api_key="none")
        agent = create_agent(model, tools, middleware=[recorded_result, lose_results])
        config = {"callbacks": [ContextHealthHandler(session_id=session_id)]}
        history = []
        for message, following in pairwise(messages):
            if message["role"] in ("system", "user"):
                history.append(message)
                if following["role"] == "assistant":
                    history = agent.invoke({"messages": history}, config)["messages"]


def _scripted(reply):
    calls = reply.get("tool_calls") or ()
    return Reply(
        reply["content"] or "",
        [Call(call["function"]["name"], json.loads(call["function"]["arguments"]), call["id"]) for call in calls],
    )
