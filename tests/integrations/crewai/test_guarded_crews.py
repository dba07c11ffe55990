"""What a guard has to cope with in CrewAI alone."""

import asyncio
from types import SimpleNamespace

import pytest
from crewai import BaseLLM, Crew
from crewai.hooks.dispatch import HookAborted
from pydantic import BaseModel

from ctxhealth import Guard, RunHalted
from ctxhealth_crewai import ContextHealthStepHook
from guard_scenarios import KEY, NOTE, PAGES, acts, counts, reader, reads_every_page, settings, stuck
from integrations.crewai.crew_support import agent_for, counting, crew_of, llm_for, task_for
from loopback import Call, Failure, Loopback, Reply
from scenarios import rows

ACTION = 'Thought: I should look.\nAction: stock\nAction Input: {"item": "bolts"}'


def guarding(**policy):
    return ContextHealthStepHook(guard=Guard(**policy))


def test_a_loop_in_text_mode_is_nudged_then_cut_then_stopped(monkeypatch):
    with Loopback(lambda request: ACTION) as server:
        llm = llm_for(server)
        monkeypatch.setattr(type(llm), "supports_function_calling", lambda self: False)
        agents = agent_for(server, llm=llm), agent_for(server, "Buyer")
        answer = crew_of(*agents, step_callback=guarding(on_halt="stop")).kickoff().raw
    assert answer.startswith("The agent was stopped, as it was stuck in a loop")
    # CrewAI answers each repeat with a refusal of its own, so equal results begin with the second call.
    assert [(step, action) for step, action, *_ in acts()] == [(4, "nudge"), (5, "cut"), (6, "halt")]
    assert [request.text.count(ACTION) for request in server.requests] == [0, 1, 2, 3, 4, 2]
    assert server.requests[4].body["messages"][-1]["content"].startswith(NOTE)


def test_a_delegates_halt_ends_the_crew():
    def model(request):
        if "You are Keeper" in request.text:
            return stuck(request)
        return Reply(calls=[Call("delegate_work_to_coworker", {"task": "Count.", "context": "", "coworker": "Keeper"})])

    with Loopback(model) as server:
        boss = agent_for(server, "Boss", tools=(), allow_delegation=True)
        crew = Crew(agents=[boss, agent_for(server)], tasks=[task_for(boss)], step_callback=guarding(on_loop="halt"))
        with pytest.raises(RunHalted, match="loop") as raised:
            crew.kickoff()
    assert isinstance(raised.value, HookAborted)
    assert (len(server.requests), len(acts())) == (4, 1)


def test_crews_at_once_have_their_own_limits_and_a_used_crew_takes_a_guard():
    async def together(crews):
        return await asyncio.gather(crews[0].akickoff(), crews[1].kickoff_async(), crews[2].akickoff())

    hook = guarding(max_steps=2, on_halt="stop")
    with Loopback(counts(3)) as server:
        llm = llm_for(server)
        crews = [crew_of(agent_for(server, llm=llm)) for _ in range(3)]
        assert crews[0].kickoff().raw == "All counted."
        crews[0].step_callback = crews[1].step_callback = hook
        answers = [output.raw for output in asyncio.run(together(crews))]
        answers.append(crews[1].kickoff().raw)
    stopped = "The agent was stopped, as it has used all of its 2 steps."
    assert answers == [stopped, stopped, "All counted.", stopped]
    assert (len(server.requests), rows("SELECT steps FROM sessions")) == (14, [(2,)] * 3)


def test_a_guard_on_an_agent_leaves_the_others_alone_and_holds_when_it_works_alone():
    with Loopback(counts(3)) as server:
        guarded = agent_for(server, "Buyer", step_callback=guarding(max_steps=1))
        with pytest.raises(RunHalted):
            crew_of(agent_for(server), guarded).kickoff()
        with pytest.raises(RunHalted):
            guarded.kickoff("Count.")
    assert len(server.requests) == 4 + 1 + 1


def test_a_graceful_stop_makes_no_call_to_fit_a_schema():
    class Count(BaseModel):
        left: int

    with Loopback(counts(3)) as server:
        agent = agent_for(server)
        tasks = [task_for(agent, output_pydantic=Count)]
        output = Crew(agents=[agent], tasks=tasks, step_callback=guarding(max_steps=1, on_halt="stop")).kickoff()
    assert (output.raw.startswith("The agent was stopped"), output.pydantic, len(server.requests)) == (True, None, 1)


def test_an_edited_message_keeps_its_cache_marker_and_the_history_is_untouched():
    pytest.importorskip("anthropic")
    with Loopback(counting) as server:
        agent = agent_for(server, llm=llm_for(server, "anthropic"))
        crew_of(agent, text=f"Count. OPENAI_API_KEY={KEY}", step_callback=guarding()).kickoff()
    [task] = server.requests[-1].body["messages"][0]["content"]
    assert ("[secret:" in task["text"], "cache_control" in task) == (True, True)
    assert KEY in agent.agent_executor.messages[1]["content"]


def test_a_secret_is_not_sent_to_be_counted(monkeypatch):
    counted = []

    def count(self, **body):
        counted.append(str(body))
        return SimpleNamespace(input_tokens=1)

    # CrewAI asks only OpenAI's own servers for a count.
    monkeypatch.setattr("openai.resources.responses.InputTokens.count", count)
    with Loopback([Reply(calls=[Call("settings")]), "Done."] * 2) as server:
        llm = llm_for(server)
        monkeypatch.setattr(type(llm), "_on_compatible_server", lambda self: False)
        for hook, leaks in ((guarding(compress=False), False), (None, True)):
            crew_of(agent_for(server, tools=[settings], llm=llm), step_callback=hook).kickoff()
            assert any(KEY in each for each in counted) is leaks


def test_crewai_does_not_summarise_what_the_guard_compresses():
    ledger, read = reader()
    with Loopback(reads_every_page, window=5_000) as server:
        llm = llm_for(server, context_window_size=8_000)
        crew_of(agent_for(server, tools=[ledger], llm=llm), step_callback=guarding(context_window=5_000)).kickoff()
    assert (len(read), rows("SELECT agent, count(*) FROM steps GROUP BY 1")) == (PAGES, [("Keeper", PAGES + 1)])


def test_an_overflow_that_crewai_would_answer_with_a_restart_is_repaired():
    pytest.importorskip("anthropic")
    ledger, read = reader()
    with Loopback(reads_every_page, window=5_000) as server:
        agent = agent_for(server, tools=[ledger], llm=llm_for(server, "anthropic", max_tokens=100))
        assert crew_of(agent, step_callback=guarding()).kickoff().raw == "All counted."
    assert (read, acts()[0][1:]) == (list(range(1, PAGES + 1)), ("retry", "overflow", True))


def test_a_guard_that_does_not_compress_leaves_an_overflow_to_crewais_summary():
    script = [
        Reply(calls=[Call("stock", {"item": "bolts"})]),
        Failure.overflow(),
        "<summary>5 left.</summary>",
        "Done.",
    ]
    with Loopback(script) as server:
        assert crew_of(agent_for(server), step_callback=guarding(compress=False)).kickoff().raw == "Done."
    assert rows("SELECT agent FROM steps WHERE step = 2") == [("summarization",)]


def test_a_model_object_that_emits_no_events_is_limited():
    calls = []

    class Silent(BaseLLM):
        def call(self, messages, **options):
            calls.append(messages)
            return ACTION.replace("bolts", f"shelf-{len(calls)}")

    with pytest.raises(RunHalted, match="2 steps"):
        crew_of(agent_for(None, llm=Silent(model="home-made")), step_callback=guarding(max_steps=2)).kickoff()
    assert len(calls) == 2
