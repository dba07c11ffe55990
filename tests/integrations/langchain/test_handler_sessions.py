"""Which session and which agent a call belongs to."""

import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from ctxhealth import get_session_id, session
from ctxhealth_langchain import ContextHealthHandler
from integrations.langchain.handler_support import (
    ADDITION,
    QUESTION,
    add,
    adding,
    assert_recorded_as_received,
    column,
    model_for,
    only_session,
    rows,
    watched,
)
from loopback import Call, Loopback, Reply

WRITER = "You are a writer. Always answer in French. Never mention prices."
CRITIC = "You are a critic. You must list three weaknesses. Do not rewrite the text."


def agents():
    return column("SELECT agent FROM steps ORDER BY step")


def test_a_thread_is_one_session_over_turns_and_handlers():
    with Loopback([*ADDITION, "Yes.", "Goodbye.", "Hello."]) as server:
        agent = create_agent(model_for(server), [add], checkpointer=InMemorySaver())
        for thread, text in [("a", "1 + 2?"), ("a", "Sure?"), ("a", "Thanks."), ("b", "Hi.")]:
            agent.invoke({"messages": [("user", text)]}, watched(ContextHealthHandler(), thread_id=thread))
    assert_recorded_as_received(server)
    assert rows("SELECT session_id, steps, health_score FROM sessions ORDER BY 1") == [("a", 4, 100), ("b", 1, 100)]
    assert column("SELECT count(*) FROM messages WHERE session_id = 'a'") == [8]


def test_the_handlers_id_comes_before_the_scopes_and_that_before_the_threads():
    with Loopback(lambda request: "Hello.") as server:
        agent = create_agent(model_for(server))
        with session("scope", tags={"team": "blue"}):
            agent.invoke(QUESTION, watched(ContextHealthHandler(session_id="own", tags=["x"]), thread_id="thread"))
            agent.invoke(QUESTION, watched(ContextHealthHandler(), thread_id="thread"))
    assert rows("SELECT session_id, tags FROM sessions ORDER BY 1") == [
        ("own", ["team=blue", "x"]),
        ("scope", ["team=blue"]),
    ]


def test_concurrent_tasks_share_a_handler_and_stay_apart():
    handler = ContextHealthHandler()

    async def ask(agent, text):
        await agent.ainvoke({"messages": [("user", text)]}, watched(handler))
        return get_session_id(), text

    async def main(agent):
        return await asyncio.gather(*(ask(agent, f"Question {n}") for n in range(5)))

    with Loopback(adding) as server:
        asked = asyncio.run(main(create_agent(model_for(server), [add])))
    assert sorted(rows("SELECT session_id, content FROM messages WHERE role = 'user'")) == sorted(asked)


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_a_handler_on_the_model_sees_one_session(way):
    with Loopback(ADDITION) as server:
        done = getattr(create_agent(model_for(server, callbacks=[ContextHealthHandler()]), [add]), way)(QUESTION)
        if way == "ainvoke":
            asyncio.run(done)
    assert_recorded_as_received(server)
    assert only_session().id == get_session_id()
    assert rows("SELECT tool, result, duration_ms FROM tool_calls") == [("add", "3", None)]


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_manual_loop_is_one_session(rebuilt):
    config, messages = watched(ContextHealthHandler()), [HumanMessage("Keep adding.")]
    with Loopback([Reply(calls=[Call("add", {"a": 1, "b": 2})])] * 3 + ["Done."]) as server:
        model = model_for(server).bind_tools([add])
        while (reply := model.invoke(messages, config)).tool_calls:
            messages.append(AIMessage("", tool_calls=reply.tool_calls) if rebuilt else reply)
            messages += [add.invoke(call, config) for call in reply.tool_calls]
    assert_recorded_as_received(server)
    assert [finding.kind for finding in only_session().findings] == ["loop"]
    assert rows("SELECT step, duration_ms > 0 FROM tool_calls ORDER BY step") == [(0, True), (1, True), (2, True)]


@pytest.mark.parametrize("second_on_model", [False, True])
def test_two_handlers_record_once_and_both_hear(second_on_model):
    first, second = [], []
    handlers = [
        ContextHealthHandler(session_id="first", on_finding=first.append),
        ContextHealthHandler(on_finding=second.append),
    ]
    with Loopback([Reply(calls=[Call("add", {"a": 1, "b": 2})])] * 3 + ["Done."]) as server:
        model = model_for(server, callbacks=[handlers.pop()] if second_on_model else None)
        create_agent(model, [add]).invoke(QUESTION, watched(*handlers))
    assert rows("SELECT session_id, steps, tool_calls FROM sessions") == [(get_session_id(), 4, 3)]
    assert [finding.kind for finding in first] == ["loop"]
    assert second == first


@pytest.mark.parametrize(
    ("given", "inner", "expected"),
    [(None, "expert", ["lead", "expert"]), (None, None, ["lead", "consult"]), ("desk", "expert", ["desk", "expert"])],
)
def test_parallel_sub_agents_are_named_and_raise_nothing(given, inner, expected):
    together = threading.Barrier(3)

    def script(request):
        if "consult" in request.tool_names:
            topics = [] if len(request.tool_results) > 3 else "abc"
            return Reply("Asking.", calls=[Call("consult", {"topic": f"{each}{request.turn}"}) for each in topics])
        together.wait(30)
        return adding(request)

    with Loopback(script) as server:
        model = model_for(server)
        expert = create_agent(model, [add], system_prompt=CRITIC, name=inner)

        @tool
        def consult(topic: str) -> str:
            """Ask an expert."""
            return expert.invoke({"messages": [("user", f"You must study only {topic}.")]})["messages"][-1].text

        lead = create_agent(model, [consult], system_prompt=WRITER, name="lead")
        lead.invoke(QUESTION, watched(ContextHealthHandler(agent=given)))
    assert_recorded_as_received(server)
    assert not only_session().findings
    outer, sub = expected
    assert agents() == [outer, *[sub] * 6, outer, *[sub] * 6, outer]
    assert rows("SELECT tool, count(result) FROM tool_calls GROUP BY 1 ORDER BY 1") == [("add", 6), ("consult", 6)]


def test_a_scope_inside_a_tool_is_a_session_of_its_own():
    with Loopback([Reply(calls=[Call("aside")]), "Noted.", "Done."]) as server:
        model = model_for(server)

        @tool
        def aside() -> str:
            """Make a note."""
            with session("inner", agent="clerk"):
                return model.invoke("Note this.").text

        create_agent(model, [aside]).invoke(QUESTION, watched(ContextHealthHandler(), thread_id="outer"))
    assert rows("SELECT session_id, agent, steps FROM sessions ORDER BY 1") == [
        ("inner", "clerk", 1),
        ("outer", None, 2),
    ]
    assert get_session_id() == "outer"


def test_the_nodes_of_a_graph_are_agents_and_raise_nothing():
    with Loopback([f"Turn {n}." for n in range(6)]) as server:
        model, graph = model_for(server), StateGraph(MessagesState)

        def speaker(prompt):
            return lambda state: {"messages": [model.invoke([SystemMessage(prompt), *state["messages"]])]}

        graph.add_sequence([("writer", speaker(WRITER)), ("critic", speaker(CRITIC)), ("editor", create_agent(model))])
        graph.add_edge(START, "writer")
        graph.add_conditional_edges("editor", lambda state: "writer" if len(state["messages"]) < 6 else "__end__")
        graph.compile().invoke(QUESTION, watched(ContextHealthHandler()))
    assert_recorded_as_received(server)
    assert agents() == ["writer", "critic", "editor"] * 2
    assert not only_session().findings


@pytest.mark.parametrize("shape", ["sequence", "named runs"])
def test_two_models_of_one_chain_are_not_one_conversation(shape):
    def ask(prompt):
        return ChatPromptTemplate([("system", prompt), ("user", "Consider the autumn catalogue.")]) | model

    def by_hand(_):
        for name, prompt in [("writer", WRITER), ("critic", CRITIC)]:
            model.invoke([("system", prompt), ("user", "Consider the autumn catalogue.")], {"run_name": name})

    with Loopback(["Draft.", "Review."]) as server:
        model = model_for(server)
        sequence = ask(WRITER) | StrOutputParser() | (lambda text: {}) | ask(CRITIC)
        (sequence if shape == "sequence" else RunnableLambda(by_hand)).invoke({}, watched(ContextHealthHandler()))
    assert_recorded_as_received(server)
    assert not only_session().findings


def test_a_call_that_outlives_its_chain_is_recorded_whole():
    arrived, chain_ended, tasks = threading.Event(), threading.Event(), []

    def script(request):
        arrived.set()
        chain_ended.wait(30)
        return "Late."

    async def launch(text):
        tasks.append(asyncio.create_task(model.ainvoke(text)))
        await asyncio.to_thread(arrived.wait, 30)

    async def main():
        await RunnableLambda(launch).ainvoke("Hi", watched(ContextHealthHandler()))
        chain_ended.set()
        await tasks[0]

    with Loopback(script) as server:
        model = model_for(server)
        asyncio.run(main())
    (step,) = only_session().steps
    assert (step.error, step.reply.text) == (None, "Late.")
