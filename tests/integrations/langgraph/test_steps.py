"""Which steps are inferred from state."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from ctxhealth import Session, flush, get_session_id
from ctxhealth.runtime.runs import Run
from ctxhealth_langgraph import ContextHealthSaver
from integrations.langgraph.graphs import DeltaState, chain, echo, say, steps, texts, thread

TWO_TURNS = [(["a"], "re: a"), (["a", "re: a", "b"], "re: b")]


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("state", [MessagesState, DeltaState])
def test_a_new_saver_records_only_what_is_new(state, durability):
    for text in "abcd":
        say(graph := chain(ContextHealthSaver(), state=state), text, durability=durability)
    said = texts(graph)
    assert steps() == [(said[:at], said[at]) for at in (1, 3, 5, 7)]
    assert get_session_id() == "t"


def test_an_inner_saver_keeps_the_checkpoints(store):
    async def converse():
        async with AsyncSqliteSaver.from_conn_string(":memory:") as inner:
            graph = chain(ContextHealthSaver(inner, session_id="given"))
            for text in "ab":
                await graph.ainvoke({"messages": [("user", text)]}, thread())
            return (await chain(inner).aget_state(thread())).values["messages"]

    assert len(asyncio.run(converse())) == 4
    assert steps("given") == TWO_TURNS
    assert not (store / "checkpoints.sqlite").exists()


def test_replies_given_as_input_or_by_an_edit_are_no_steps():
    graph = chain(ContextHealthSaver(InMemorySaver()))
    graph.invoke({"messages": [("user", "a"), ("assistant", "given"), ("user", "b")]}, thread())
    graph.update_state(thread(), {"messages": [AIMessage("edited")]})
    say(graph, "c")
    assert [reply for _, reply in steps()] == ["re: b", "re: c"]


def test_a_replay_is_a_new_step_with_the_old_request():
    graph = chain(ContextHealthSaver())
    for text in "ab":
        say(graph, text)
    graph.invoke(None, [each for each in graph.get_state_history(thread()) if each.next == ("echo",)][-1].config)
    assert steps() == [*TWO_TURNS, TWO_TURNS[0]]


def test_a_subgraphs_step_is_recorded_once_across_an_interrupt():
    def ask(state):
        return {"messages": [AIMessage(interrupt("Sure?"))]}

    def build():
        return chain(ContextHealthSaver(), ("inner", chain(None, echo, ask)))

    say(build(), "a")
    build().invoke(Command(resume="yes"), thread())
    assert steps() == [(["a"], "re: a"), (["a", "re: a"], "yes")]
    assert [step.agent for step in Session.load("t").steps] == ["echo", "ask"]


def test_a_subgraph_that_finished_beside_an_interrupt_is_not_recorded_again():
    def build():
        builder = StateGraph(MessagesState).add_node("inner", chain(None))
        builder.add_node("ask", lambda state: {"messages": [AIMessage(interrupt("Sure?"))]})
        builder.add_node("other", lambda state: {"messages": [AIMessage("aside")]})
        for name in ("inner", "ask", "other"):
            builder.add_edge(START, name)
        return builder.compile(checkpointer=ContextHealthSaver())

    say(build(), "a")
    build().invoke(Command(resume="yes"), thread())
    assert sorted(steps()) == [(["a"], "aside"), (["a"], "re: a"), (["a"], "yes")]


def test_plain_dicts_under_any_key_are_a_conversation():
    class State(TypedDict):
        log: Annotated[list, operator.add]

    def answer(state):
        return {"log": [{"role": "assistant", "content": f"re: {state['log'][-1]['content']}"}]}

    graph = chain(ContextHealthSaver(), answer, state=State)
    for text in "ab":
        graph.invoke({"log": [{"role": "user", "content": text}]}, thread())
    assert steps() == TWO_TURNS


def test_findings_reach_the_listener(store):
    def stuck(state):
        call = {"name": "look", "args": {}, "id": f"c{len(state['messages'])}"}
        result = {"role": "tool", "tool_call_id": call["id"], "content": "Nothing here."}
        return {"messages": [AIMessage("", tool_calls=[call]), result]}

    found = []
    say(
        chain(ContextHealthSaver(on_finding=found.append), *[(f"n{n}", stuck) for n in range(5)]),
        "a",
        durability="exit",
    )
    assert flush(store=store)
    assert ("loop", "t") in [(each.kind, each.session_id) for each in found]


def test_a_fault_in_monitoring_does_not_reach_the_graph(monkeypatch, own_faults):
    monkeypatch.setattr(Run, "model_call", None)
    say(graph := chain(ContextHealthSaver()), "a")
    assert texts(graph) == ["a", "re: a"]
    assert own_faults.pop("an event was not recorded (TypeError)") == 1
