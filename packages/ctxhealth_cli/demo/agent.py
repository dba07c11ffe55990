"""The demo's agent. Only its model is scripted; examples/ticket_agent.py is the same agent with a real one."""

from __future__ import annotations

from typing import Any
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

TASK = "Read all 30 open tickets and draft a reply to each customer. Never promise a refund above $100."
TICKETS = 30
_LOST_CALLS = 6


def list_tickets() -> str:
    """List the numbers of the open tickets."""
    return f"Open tickets: 1 to {TICKETS}."


def read_ticket(number: int) -> str:
    """Read one ticket with its delivery log."""
    log = " ".join(f"Day {day}: parcel {number * 37} was scanned at depot {day * number % 11}." for day in range(1, 46))
    return f"Ticket {number}: the parcel is late. {log}"[:2_000]


class ScriptedModel(BaseChatModel):
    """Works through the tickets while it can see its task. Without it, it keeps listing them, and then gives up."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **kwargs: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kw: Any
    ) -> ChatResult:
        reply = _next_move(messages) if "tools" in kw else AIMessage("Several tickets have been read.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _next_move(messages: list[BaseMessage]) -> AIMessage:
    calls = [call for message in messages if isinstance(message, AIMessage) for call in message.tool_calls]
    if any(TASK in message.text for message in messages):
        read = max((call["args"].get("number", 0) for call in calls), default=0)
        if read < TICKETS:
            return _call("read_ticket", number=read + 1)
        return AIMessage(f"All {read} replies are drafted, and none promises a refund above $100.")
    if sum(call["name"] == "list_tickets" for call in calls) < _LOST_CALLS:
        return _call("list_tickets")
    return AIMessage("There are open tickets. What would you like me to do?")


def _call(name: str, **arguments: int) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call_{uuid4().hex[:12]}"}])


def build_agent(*more: Any) -> Any:
    model = ScriptedModel()
    return create_agent(
        model,
        [list_tickets, read_ticket],
        system_prompt="You work on a shop's support desk.",
        middleware=[SummarizationMiddleware(model, trigger=("tokens", 10_000)), *more],
    )
