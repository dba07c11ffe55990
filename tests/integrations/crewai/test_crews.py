"""Which crews are recorded, in which session, and under which agent's name."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from crewai import Crew, Process

from ctxhealth import Session, flush, get_session_id
from ctxhealth_crewai import ContextHealthStepHook
from integrations.crewai.crew_support import agent_for, counting, crew_of, llm_for, task_for
from loopback import Call, Loopback, Reply
from scenarios import alarms, rows


def agents(session_id=None):
    return [step.agent for step in Session.load(session_id or get_session_id()).steps]


def test_tasks_and_agents_share_a_session_without_findings():
    with Loopback(counting) as server:
        keeper, clerk = agent_for(server), agent_for(server, "Clerk\n")
        texts = ["Count the bolts. Never order more than 40.", "Count them again.", "Count once more.", "Check it."]
        tasks = [task_for(agent, text) for agent, text in zip([keeper] * 3 + [clerk], texts, strict=True)]
        Crew(agents=[keeper, clerk], tasks=tasks, step_callback=ContextHealthStepHook()).kickoff()
    assert agents() == ["Keeper"] * 6 + ["Clerk"] * 2
    assert list(Session.load(get_session_id()).findings) == []


def test_tasks_that_run_side_by_side_stay_apart():
    together = threading.Barrier(2, timeout=20)

    def stock(item: str) -> str:
        """Count what is left of an item."""
        together.wait()
        return "5 left"

    with Loopback(counting) as server:
        team = [agent_for(server, "North", [stock]), agent_for(server, "South", [stock]), agent_for(server, "Clerk")]
        tasks = [task_for(agent, async_execution=agent.role != "Clerk") for agent in team]
        Crew(agents=team, tasks=tasks, step_callback=ContextHealthStepHook()).kickoff()
    assert sorted(agents()) == ["Clerk", "Clerk", "North", "North", "South", "South"]
    assert rows("SELECT count(*), count(duration_ms) FROM tool_calls") == [(3, 3)]
    assert alarms(get_session_id()) == []


def test_a_managers_delegate_keeps_its_own_name():
    order = {"task": "Count the bolts.", "context": "For the audit.", "coworker": "Keeper"}
    script = [Reply(calls=[Call("delegate_work_to_coworker", order)]), Reply(calls=[Call("stock", {"item": "bolts"})])]
    with Loopback([*script, "There are 5.", "All counted."]) as server:
        Crew(
            agents=[agent_for(server)],
            tasks=[task_for(None)],
            process=Process.hierarchical,
            manager_llm=llm_for(server),
            step_callback=ContextHealthStepHook(agent="boss"),
        ).kickoff()
    assert agents() == ["boss", "Keeper", "Keeper", "boss"]
    assert rows("SELECT step, tool, result FROM tool_calls ORDER BY step") == [
        (0, "delegate_work_to_coworker", "There are 5."),
        (1, "stock", "5 bolts left"),
    ]
    assert alarms(get_session_id()) == []


def test_two_crews_at_once_share_a_hook_and_a_third_is_not_recorded():
    hook, together = ContextHealthStepHook(), threading.Barrier(3, timeout=20)

    def script(request):
        together.wait()
        return counting(request)

    def work(crew):
        crew.kickoff()
        return get_session_id()

    with Loopback(script) as server, ThreadPoolExecutor(3) as pool:
        crews = [crew_of(agent_for(server, role), step_callback=hook) for role in ("North", "South")]
        north, south, unwatched = pool.map(work, [*crews, crew_of(agent_for(server, "West"))])
    assert (agents(north), agents(south), unwatched) == (["North"] * 2, ["South"] * 2, None)
    assert rows("SELECT count(*) FROM steps") == [(4,)]


def test_an_agent_does_not_carry_its_crews_hook_into_another_crew():
    with Loopback(counting) as server:
        agent = agent_for(server)
        crew_of(agent, step_callback=ContextHealthStepHook(session_id="first")).kickoff()
        crew_of(agent).kickoff()
        crew_of(agent, step_callback=ContextHealthStepHook(session_id="third")).kickoff()
    assert rows("SELECT session_id, steps FROM sessions ORDER BY 1") == [("first", 2), ("third", 2)]


def test_hooks_on_agents_record_those_agents_in_one_session():
    with Loopback(counting) as server:
        north, south = (agent_for(server, role, step_callback=ContextHealthStepHook()) for role in ("North", "South"))
        crew_of(north, agent_for(server, "West"), south).kickoff()
    assert agents() == ["North", "North", "South", "South"]


def test_an_agent_alone_is_recorded():
    with Loopback(counting) as server:
        agent_for(server, step_callback=ContextHealthStepHook()).kickoff("Count the bolts.")
    assert agents() == ["Keeper", "Keeper"]


def test_a_hook_on_both_crew_and_agent_records_once_and_both_hear():
    heard = [], []
    with Loopback([Reply(calls=[Call("stock", {"item": "bolts"})])] * 3 + ["Done."]) as server:
        agent = agent_for(server, step_callback=ContextHealthStepHook(on_finding=heard[0].append))
        crew_of(agent, step_callback=ContextHealthStepHook(on_finding=heard[1].append)).kickoff()
    flush()
    assert agents() == ["Keeper"] * 4
    assert rows("SELECT (SELECT count(*) FROM steps), count(*) FROM tool_calls") == [(4, 3)]
    assert [[finding.kind for finding in each] for each in heard] == [["loop"], ["loop"]]


def test_kickoff_for_each_makes_a_session_of_each_input():
    with Loopback(counting) as server:
        crew = crew_of(agent_for(server), text="Count the {item}.", step_callback=ContextHealthStepHook())
        crew.kickoff_for_each([{"item": "bolts"}, {"item": "nuts"}])
    assert rows("SELECT steps FROM sessions") == [(2,), (2,)]
    assert "Count the nuts." in Session.load(get_session_id()).steps[0].request[-1].text


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("method", ["kickoff", "akickoff", "kickoff_async"])
def test_the_session_id_is_known_after_a_kickoff(method, stream):
    async def work(crew):
        output = await getattr(crew, method)()
        if stream:
            assert [chunk async for chunk in output]
        return get_session_id()

    with Loopback(["Done."]) as server:
        crew = crew_of(agent_for(server), stream=stream, step_callback=ContextHealthStepHook())
        if method == "kickoff":
            assert list(crew.kickoff())
        session_id = get_session_id() if method == "kickoff" else asyncio.run(work(crew))
    assert rows("SELECT session_id, steps FROM sessions") == [(session_id, 1)]
