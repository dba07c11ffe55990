"""Small real graphs whose nodes answer by themselves."""

import sqlite3
from contextlib import closing
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph, add_messages

from ctxhealth import Session


def add_all(messages, writes):
    for write in writes:
        messages = add_messages(messages, write)
    return messages


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(add_all, snapshot_frequency=5)]


def echo(state):
    return {"messages": [AIMessage(f"re: {state['messages'][-1].text}")]}


def chain(saver, *nodes, state=MessagesState):
    """The nodes in a row. Each is a function, or a name with a function or a graph."""
    named = [node if isinstance(node, tuple) else (node.__name__, node) for node in nodes or [echo]]
    return StateGraph(state).add_sequence(named).add_edge(START, named[0][0]).compile(checkpointer=saver)


def thread(name="t", **more):
    return {"configurable": {"thread_id": name, **more}}


def say(graph, text, config=None, **options):
    return graph.invoke({"messages": [("user", text)]}, config or thread(), **options)


def texts(graph, config=None):
    return [message.text for message in graph.get_state(config or thread()).values.get("messages", [])]


def steps(session_id="t"):
    return [([each.text for each in step.request], step.reply.text) for step in Session.load(session_id).steps]


def in_file(store, query):
    with closing(sqlite3.connect(store / "checkpoints.sqlite")) as db, db:
        return db.execute(query).fetchall()
