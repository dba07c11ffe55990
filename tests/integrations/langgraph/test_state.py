"""What is saved comes back as LangGraph's own saver gives it."""

import asyncio
import datetime
import operator
import uuid
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

from ctxhealth.model.errors import InputError
from ctxhealth_langgraph import ContextHealthSaver
from integrations.langgraph.graphs import DeltaState, chain, echo, in_file, say, texts, thread

LONG = "a long text " * 40
STATES = pytest.mark.parametrize("state", [MessagesState, DeltaState])
VALUES = {
    "nothing": [None, [], {}, (), "", b"\0", 1, 1.0, True],
    "history": [HumanMessage(f"{n}", id=f"{n}") for n in range(300)],
    "blocks": AIMessage([{"type": "text", "text": LONG}], id="a", custom={"kept": 1}),
    "artifact": ToolMessage(LONG, tool_call_id="c", artifact={"at": datetime.date(2020, 1, 2), "id": uuid.UUID(int=1)}),
    "pair": ("user", LONG),
    "number keys": {1: LONG, 2: [LONG]},
    "dicts": [{"role": "user", "content": 1}, {"role": "user", "content": True}, {"content": 1, "role": "user"}],
    "send": [Send("node", {"messages": [ChatMessage(LONG, role="critic")]})],
    "deep": [[[[[[[[[LONG, {1, 2}]]]]]]]]],
}


class Reversing:
    def encrypt(self, plaintext):
        return "reversed", plaintext[::-1]

    def decrypt(self, name, ciphertext):
        return ciphertext[::-1]


def round_trip(saver, values):
    checkpoint = {**empty_checkpoint(), "channel_values": values, "channel_versions": dict.fromkeys(values, 1)}
    saved = saver.put(thread(checkpoint_ns=""), checkpoint, {}, checkpoint["channel_versions"])
    return saver.get(saved)["channel_values"]


@pytest.mark.every_store
def test_values_come_back_as_from_the_memory_saver():
    saver, theirs = ContextHealthSaver(), round_trip(InMemorySaver(), VALUES)
    for _ in ("cold", "from the caches"):
        ours = round_trip(saver, VALUES)
        assert ours == theirs
        assert repr(ours) == repr(theirs)
        assert ours["blocks"].model_fields_set == theirs["blocks"].model_fields_set


def test_every_value_goes_through_the_serializer(store):
    saver = ContextHealthSaver(serde=EncryptedSerializer(Reversing(), JsonPlusSerializer()))
    assert round_trip(saver, VALUES) == round_trip(InMemorySaver(), VALUES)
    stored = b"".join(data for (data,) in in_file(store, "SELECT data FROM pieces"))
    assert (b"long text" in stored, b"long text" in stored[::-1]) == (False, True)


@pytest.mark.every_store
def test_a_change_in_place_is_saved_and_a_loaded_state_is_a_copy():
    saver, message = ContextHealthSaver(), AIMessage("x", id="1", additional_kwargs={"seen": [1]})
    state = {"m": [message, *VALUES["history"]]}
    for _ in range(2):
        round_trip(saver, state)["m"][0].additional_kwargs["seen"].append("stray")
    assert round_trip(saver, state) == state
    message.additional_kwargs["seen"][0] = True
    assert round_trip(saver, state)["m"][0].additional_kwargs["seen"][0] is True


@STATES
def test_each_message_is_stored_once_and_unmasked(store, state):
    graph = chain(ContextHealthSaver(capture="metadata"), state=state)
    for turn in range(12):
        say(graph, f"turn-{turn}. password=Zx81kQ0v7 {LONG}")
    stored = b"".join(data for (data,) in in_file(store, "SELECT data FROM pieces"))
    assert (stored.count(b"turn-0. password=Zx81kQ0v7"), stored.count(b"re: turn-0.")) == (2, 1)


def story(saver, state, durability):
    """Turns, an interrupt in a subgraph, an edit and a fork. Gives every state on the way."""

    def confirm(state):
        return {"messages": [AIMessage(f"confirmed: {interrupt('Sure?')}")]}

    graph = chain(saver, echo, ("inner", chain(None, confirm)), state=state)
    for turn in range(3):
        paused = graph.invoke({"messages": [HumanMessage(f"q{turn}", id=f"q{turn}")]}, thread(), durability=durability)
        assert paused["__interrupt__"][0].value == "Sure?"
        graph.invoke(Command(resume=f"yes{turn}"), thread(), durability=durability)
    graph.update_state(thread(), {"messages": [RemoveMessage(graph.get_state(thread()).values["messages"][0].id)]})
    earlier = [each for each in graph.get_state_history(thread()) if each.next == ("inner",)][1]
    fork = graph.update_state(earlier.config, {"messages": [HumanMessage("instead", id="i")]}, as_node="echo")
    graph.invoke(None, fork, durability=durability)
    graph.invoke(Command(resume="forked"), thread(), durability=durability)
    return [
        ([m.text for m in each.values.get("messages", [])], each.next, each.metadata["step"], len(each.interrupts))
        for each in graph.get_state_history(thread())
    ]


@STATES
@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.every_store
def test_interrupts_subgraphs_and_time_travel_match_the_memory_saver(state, durability):
    ours = story(ContextHealthSaver(), state, durability)
    assert ours == story(InMemorySaver(), state, durability)
    assert ours[0][0] == ["q0", "re: q0", "confirmed: yes0", "q1", "re: q1", "instead", "confirmed: forked"]


@pytest.mark.every_store
def test_parallel_writes_to_a_delta_channel_are_replayed_in_order():
    builder = StateGraph(DeltaState)
    for name in "dcbaef":
        builder.add_node(name, lambda state, name=name: {"messages": [AIMessage(name)]}).add_edge(START, name)
    graph = builder.compile(checkpointer=ContextHealthSaver())
    live = asyncio.run(graph.ainvoke({"messages": [("user", "q")]}, thread()))
    assert texts(graph) == [each.text for each in live["messages"]] == [*"qabcdef"]


@STATES
def test_pruning_and_copying_keep_the_state(store, state):
    graph = chain(saver := ContextHealthSaver(), state=state)
    for turn in range(8):
        say(graph, f"q{turn}")
    before = texts(graph)
    saver.prune(["t"])
    assert len(list(saver.list(thread()))) == 1
    assert in_file(store, "SELECT count(*) FROM checkpoints")[0][0] <= 4
    saver.copy_thread("t", "copy")
    saver.delete_thread("t")
    say(graph, "more", thread("copy"))
    assert (texts(graph), texts(graph, thread("copy"))) == ([], [*before, "more", "re: more"])
    assert len(before) == 16


@STATES
@pytest.mark.every_store
def test_deleting_an_early_run_leaves_later_state_whole(state):
    graph = chain(saver := ContextHealthSaver(), state=state)
    for run in "ab":
        say(graph, run, thread(run_id=run))
    saver.delete_for_runs(["a"])
    assert {each.metadata["run_id"] for each in saver.list(thread())} == {"b"}
    assert texts(graph) == ["a", "re: a", "b", "re: b"]


def test_deleting_the_last_run_rolls_back_and_erases_its_text(store):
    graph = chain(saver := ContextHealthSaver())
    say(graph, "kept", thread(run_id="a"))
    say(graph, f"regretted {LONG}", thread(run_id="b"))
    saver.delete_for_runs(["b"])
    assert texts(graph) == ["kept", "re: kept"]
    on_disk = b"".join(file.read_bytes() for file in store.glob("checkpoints.*"))
    assert (b"kept" in on_disk, b"regretted" in on_disk) == (True, False)


def test_state_that_is_no_conversation_is_left_alone():
    class State(MessagesState):
        notes: Annotated[list, operator.add]

    def note(state):
        return {"notes": [{"role": "juggler", "content": 3}, 4]}

    graph = chain(ContextHealthSaver(), note, state=State)
    say(graph, "q")
    assert graph.get_state(thread()).values["notes"] == [{"role": "juggler", "content": 3}, 4]


@pytest.mark.parametrize(
    ("call", "place"),
    [
        (lambda: ContextHealthSaver("state.db"), "inner"),
        (lambda: ContextHealthSaver(InMemorySaver(), serde=JsonPlusSerializer()), "serde"),
        (lambda: ContextHealthSaver(capture="some"), "capture"),
        (lambda: ContextHealthSaver().prune("abc"), "thread_ids"),
        (lambda: ContextHealthSaver().prune(["t"], strategy="oldest"), "strategy"),
        (lambda: ContextHealthSaver().get_tuple({}), "config"),
    ],
)
def test_bad_input_is_named(call, place):
    with pytest.raises(InputError, match=place):
        call()
