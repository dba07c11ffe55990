"""Tool calls: side by side, failing, and wrapped in commands."""

import threading

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.types import Command

from ctxhealth_langchain import ContextHealthHandler
from integrations.langchain.handler_support import (
    APIS,
    QUESTION,
    add,
    assert_recorded_as_received,
    column,
    model_for,
    only_session,
    rows,
    watched,
)
from loopback import Call, Loopback, Reply


@pytest.mark.parametrize("api", APIS)
def test_parallel_tools_keep_their_own_results(api):
    together = threading.Barrier(3)

    @tool
    def square(n: int) -> int:
        """Square a number."""
        together.wait(30)
        return n * n

    with Loopback([Reply(calls=[Call("square", {"n": n}) for n in (2, 3, 4)]), "Done."]) as server:
        create_agent(model_for(server, api), [square]).invoke(QUESTION, watched(ContextHealthHandler()))
    assert_recorded_as_received(server)
    query = "SELECT position, result, duration_ms IS NOT NULL FROM tool_calls ORDER BY position"
    assert rows(query) == [(0, "4", True), (1, "9", True), (2, "16", True)]


def test_a_tool_that_raises_fails_its_call_and_the_run():
    @tool
    def broken() -> str:
        """Fail."""
        raise OSError("no disk")

    with Loopback([Reply(calls=[Call("broken")])]) as server, pytest.raises(OSError, match="no disk"):
        create_agent(model_for(server), [broken]).invoke(QUESTION, watched(ContextHealthHandler()))
    assert rows("SELECT tool, failed, error FROM tool_calls") == [("broken", True, "OSError: no disk")]
    assert only_session().error == "OSError: no disk"


def test_a_handled_tool_error_fails_only_its_call():
    @tool
    def broken() -> str:
        """Fail."""
        raise ToolException("Try later.")

    broken.handle_tool_error = True
    with Loopback([Reply(calls=[Call("broken")]), "Sorry."]) as server:
        create_agent(model_for(server), [broken]).invoke(QUESTION, watched(ContextHealthHandler()))
    assert rows("SELECT result, failed FROM tool_calls") == [("Try later.", True)]
    assert only_session().error is None


def saved(call_id):
    return ToolMessage("Saved.", tool_call_id=call_id)


COMMANDS = {
    "alone": lambda call: Command(update={"messages": [saved(call)]}),
    "not last": lambda call: Command(update={"messages": [saved(call), AIMessage("Handing over.")]}),
    "as a dict": lambda call: Command(
        update={"messages": [{"role": "tool", "content": "Saved.", "tool_call_id": call}]}
    ),
    "in a list": lambda call: [Command(update={"messages": [saved(call)]}), Command(update={"private": "state"})],
}


@pytest.mark.parametrize("form", COMMANDS)
def test_a_commands_result_is_its_tool_message(form):
    @tool(return_direct=True)
    def save(runtime: ToolRuntime):
        """Save the work."""
        return COMMANDS[form](runtime.tool_call_id)

    # A request that carried the result would hide a mistake in reading the command.
    with Loopback([Reply(calls=[Call("save")])]) as server:
        agent = create_agent(model_for(server), [save], interrupt_after=["tools"])
        agent.invoke(QUESTION, watched(ContextHealthHandler()))
    assert rows("SELECT step, tool, result, failed FROM tool_calls") == [(0, "save", "Saved.", False)]


def test_a_commands_result_is_recorded_as_it_was_sent_on():
    @tool
    def save(runtime: ToolRuntime):
        """Save the work."""
        return COMMANDS["alone"](runtime.tool_call_id)

    with Loopback([Reply(calls=[Call("save")]), "Done."]) as server:
        create_agent(model_for(server), [save]).invoke(QUESTION, watched(ContextHealthHandler()))
    assert_recorded_as_received(server)
    assert column("SELECT result FROM tool_calls") == ["Saved."]


def test_a_tool_keeps_its_name_when_its_run_is_given_another():
    add.invoke({"a": 1, "b": 2}, watched(ContextHealthHandler()) | {"run_name": "warm-up"})
    assert rows("SELECT tool, result FROM tool_calls") == [("add", "3")]
