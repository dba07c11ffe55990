import subprocess
import sys

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

import ctxhealth
from ctxhealth_langgraph import ContextHealthSaver


def forget(*arguments):
    assert ctxhealth.flush()
    command = [sys.executable, "-m", "ctxhealth_cli", "forget", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def is_in_a_file(store, word):
    return subprocess.run(["grep", "-rqaF", word, store], check=False).returncode == 0


@pytest.mark.parametrize("session_id", ["gone", "named-otherwise"])
def test_a_live_graph_loses_the_forgotten_thread_and_no_other(store, session_id):
    builder = StateGraph(MessagesState).add_node("answer", lambda state: {"messages": [AIMessage("Noted.")]})
    graph = builder.add_edge(START, "answer").compile(checkpointer=ContextHealthSaver())

    def say(thread, text):
        state = graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": thread}})
        return [message.content for message in state["messages"]]

    with ctxhealth.session(session_id):
        say("gone", "I live in zanzibar.")
    say("kept", "Hello.")
    assert forget("--older-than", "1h") == "Forgot 0 sessions.\n"
    assert is_in_a_file(store, "zanzibar")

    forget(session_id)

    assert say("gone", "Who am I?") == ["Who am I?", "Noted."]
    assert say("kept", "Again.") == ["Hello.", "Noted.", "Again.", "Noted."]
    assert ctxhealth.flush()
    assert not is_in_a_file(store, "zanzibar")
