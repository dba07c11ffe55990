"""What is recorded of a call, and that the host does not notice."""

import asyncio
import json
import threading
import warnings

import pytest
from crewai import Crew
from pydantic import BaseModel

from ctxhealth import Session, get_session_id, sql
from ctxhealth.model.errors import InputError
from ctxhealth_crewai import ContextHealthStepHook, listener
from integrations.crewai.crew_support import agent_for, counting, crew_of, llm_for, task_for
from loopback import Call, Failure, Loopback, Reply
from scenarios import alarms, rows


class Line(BaseModel):
    item: str
    sizes: list[int]


def order(lines: list[Line]) -> str:
    """Order some items."""
    return "Ordered."


@pytest.mark.parametrize("api", ["chat", "anthropic"])
def test_deeply_nested_values_are_recorded_as_sent(api):
    if api == "anthropic":
        pytest.importorskip("anthropic")
    arguments = {"lines": [{"item": "3/4\" 'hex' bolts", "sizes": [1, 2]}]}
    with Loopback([Reply(calls=[Call("order", arguments)]), "Done."]) as server:
        agent = agent_for(server, tools=[order], llm=llm_for(server, api))
        crew_of(agent, step_callback=ContextHealthStepHook()).kickoff()
    first, second = Session.load(get_session_id()).steps
    for [call] in (first.reply.tool_calls, second.request[-2].tool_calls):
        assert (call.name, json.loads(call.arguments)) == ("order", arguments)
    assert first.tools[0].parameters["properties"]["lines"]["items"]["properties"]["sizes"]["type"] == "array"
    assert [message.text for message in first.request][-1] in server.requests[0].text


def in_text_mode(server, monkeypatch):
    llm = llm_for(server)
    monkeypatch.setattr(type(llm), "supports_function_calling", lambda self: False)
    return agent_for(server, llm=llm)


ACTION = 'Thought: I should look.\nAction: stock\nAction Input: {"item": "bolts"}'
ANSWER = "Thought: I know.\nFinal Answer: All counted."


@pytest.mark.filterwarnings("ignore:.*cannot be saved in a checkpoint")
def test_text_mode_is_recorded_and_the_users_callback_gets_the_same_steps(monkeypatch):
    plain, chained, requests = [], [], []
    for callback in (plain.append, ContextHealthStepHook(chained.append)):
        with Loopback([ACTION, ANSWER]) as server:
            assert crew_of(in_text_mode(server, monkeypatch), step_callback=callback).kickoff().raw == "All counted."
        requests.append([request.body for request in server.requests])
    assert requests[0] == requests[1]
    assert plain == chained != []
    steps = Session.load(get_session_id()).steps
    assert [step.reply.text for step in steps] == [ACTION, ANSWER]
    assert [message.text for message in steps[1].request] == [each["content"] for each in requests[1][1]["messages"]]
    assert rows("SELECT step, tool, result FROM tool_calls") == [(0, "stock", "5 bolts left")]
    assert alarms(get_session_id()) == []


def test_a_loop_is_found_in_text_mode(monkeypatch):
    with Loopback([ACTION] * 5 + [ANSWER]) as server:
        crew_of(in_text_mode(server, monkeypatch), step_callback=ContextHealthStepHook()).kickoff()
    assert "loop" in [kind for kind, *_ in alarms(get_session_id())]


@pytest.mark.filterwarnings("ignore:.*cannot be saved in a checkpoint")
def test_an_async_callback_is_awaited():
    seen = []

    async def callback(step):
        seen.append(step.output)

    with Loopback(["Done."]) as server:
        crew_of(agent_for(server), step_callback=ContextHealthStepHook(callback)).kickoff()
    assert seen == ["Done."]


def test_a_summary_after_an_overflow_is_not_the_agents_own_step():
    script = [
        Reply(calls=[Call("stock", {"item": "bolts"})]),
        Failure.overflow(),
        "<summary>5 left.</summary>",
        "Done.",
    ]
    with Loopback(script) as server:
        crew_of(agent_for(server), step_callback=ContextHealthStepHook()).kickoff()
    steps = Session.load(get_session_id()).steps
    assert [(step.agent, bool(step.error)) for step in steps] == [
        ("Keeper", False),
        ("Keeper", True),
        ("summarization", False),
        ("Keeper", False),
    ]


def test_a_structured_answer_is_recorded():
    with Loopback(["Bolts, in size 4.", '{"item": "bolts", "sizes": [4]}']) as server:
        agent = agent_for(server)
        tasks = [task_for(agent, output_pydantic=Line)]
        output = Crew(agents=[agent], tasks=tasks, step_callback=ContextHealthStepHook()).kickoff()
    _, last = Session.load(get_session_id()).steps
    assert Line.model_validate_json(last.reply.text) == output.pydantic == Line(item="bolts", sizes=[4])
    assert alarms(get_session_id()) == []


def test_options_are_honoured(tmp_path, store):
    hook = ContextHealthStepHook(session_id="audit", tags=["night"], store=tmp_path / "other", capture="metadata")
    with Loopback(counting) as server:
        crew_of(agent_for(server), step_callback=hook).kickoff()
    query = "SELECT session_id, steps, tags, result FROM sessions JOIN tool_calls USING (session_id)"
    assert sql(query, store=tmp_path / "other").fetchall() == [("audit", 2, ["night"], None)]
    assert not store.exists()


@pytest.mark.parametrize("options", [{"callback": "print"}, {"capture": "some"}])
def test_a_bad_option_raises_at_once(options):
    with pytest.raises(InputError, match=next(iter(options))):
        ContextHealthStepHook(**options)


def test_the_line_alone_causes_no_warning():
    with Loopback([]) as server, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        crew_of(agent_for(server), step_callback=ContextHealthStepHook())
    assert [each for each in caught if each.category is UserWarning] == []


def test_a_fault_of_ours_does_not_reach_the_crew(monkeypatch, own_faults):
    monkeypatch.setattr(listener, "options_of", lambda event: 1 / 0)
    with Loopback(counting) as server:
        assert crew_of(agent_for(server), step_callback=ContextHealthStepHook()).kickoff().raw == "All counted."
    assert len(server.requests) == sum(own_faults.values()) == 2
    own_faults.clear()


def test_a_cancelled_kickoff_ends_its_step():
    asked, cancelled = threading.Event(), threading.Event()

    def script(request):
        asked.set()
        cancelled.wait(20)
        return "Too late."

    async def work(crew):
        task = asyncio.ensure_future(crew.akickoff())
        await asyncio.to_thread(asked.wait, 20)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()

    with Loopback(script) as server:
        asyncio.run(work(crew_of(agent_for(server), step_callback=ContextHealthStepHook())))
    assert rows("SELECT error FROM steps") == [("CancelledError",)]
