import asyncio
import runpy
from pathlib import Path

import pytest
from pydantic_ai import RunContext

from ctxhealth import InputError, Monitor, Session, flush, get_session_id, session
from ctxhealth.model.errors import SessionNotFoundError
from ctxhealth_pydantic_ai import ContextHealthCapability, ContextHealthDeps, build_deps
from integrations.pydantic_ai.agent_support import ADDITION, APIS, QUESTION, agent_for, alarms, only_session, rows
from loopback import Call, Loopback, Reply

ROOT = Path(__file__).parents[3]


def test_a_conversation_is_a_session_and_another_is_not():
    with Loopback(lambda request: "Yes.") as server:
        agent = agent_for(server)
        first = agent.run_sync("Is it?")
        assert get_session_id() == first.conversation_id
        agent.run_sync("Really?", message_history=first.all_messages())
        agent.run_sync("And this?", conversation_id="other")
    assert set(rows("SELECT session_id, steps FROM sessions")) == {(first.conversation_id, 2), ("other", 1)}


def test_each_task_finds_its_own_session_after_a_run():
    async def one(agent, name):
        await agent.run("Is it?", conversation_id=name)
        after_run = get_session_id()
        async with agent.run_stream("Is it?", conversation_id=name * 2) as result:
            await result.get_output()
        assert build_deps().session_id is None
        return after_run, get_session_id()

    async def both(agent):
        return await asyncio.gather(one(agent, "a"), one(agent, "b"))

    with Loopback(lambda request: "Yes.") as server:
        assert asyncio.run(both(agent_for(server))) == [("a", "aa"), ("b", "bb")]


@pytest.mark.parametrize("name", ["agent", None])
def test_a_delegated_agent_joins_the_session_and_raises_nothing(name):
    def script(request):
        if "ask" not in request.tool_names:
            return "Sunny." if request.tool_results else Reply(calls=[Call("add", {"a": 1, "b": 2})])
        towns = [["Oslo", "Lima"], ["Pune"], []][request.turn]
        return Reply("Asking." if towns else "Done.", calls=[Call("ask", {"town": town}) for town in towns])

    async def ask(ctx: RunContext, town: str) -> str:
        prompt = f"Forecast for {town}. Never use Fahrenheit."
        return (await helper.run(prompt, usage=ctx.usage, infer_name=False)).output

    with Loopback(script) as server:
        helper = agent_for(server, name=name, instructions="You forecast. Always give the wind.")
        agent = agent_for(server, tools=[ask], instructions="You plan trips. Never book above $100.")
        result = agent.run_sync("Plan a trip.")
    recorded = only_session()
    assert get_session_id() == result.conversation_id
    assert sorted(step.agent for step in recorded.steps) == ["agent"] * 3 + [name or "ask"] * 6
    assert recorded.findings == []


def test_a_tool_reads_its_own_runs_health_and_the_users_deps(store):
    seen = {}

    def look(ctx: RunContext[ContextHealthDeps[str]]) -> str:
        flush(store=store)  # Detection runs a moment behind the agent.
        health = ctx.deps.health
        seen[ctx.deps.session_id] = ctx.deps.own, health.health_score, [each.kind for each in health.findings]
        return "Nothing new."

    def script(request):
        return Reply(calls=[Call("look")]) if request.turn < (4 if "stuck" in request.text else 1) else "Done."

    async def both(agent):
        await asyncio.gather(*(agent.run(name, deps=deps, conversation_id=name) for name in ("stuck", "fine")))

    deps = build_deps("mine")
    assert (deps.session_id, deps.health.health_score, deps.history, deps.instructions) == (None, None, [], None)
    with Loopback(script) as server:
        asyncio.run(both(agent_for(server, tools=[look], deps_type=ContextHealthDeps[str])))
    assert seen == {"stuck": ("mine", 90, ["loop"]), "fine": ("mine", 100, [])}


def test_deps_follow_the_capabilitys_session_and_store(tmp_path):
    deps = build_deps()
    with Loopback(ADDITION) as server:
        capability = ContextHealthCapability(session_id="given", store=tmp_path / "other")
        agent_for(server, capabilities=[capability]).run_sync(QUESTION, deps=deps)
    flush(store=tmp_path / "other")
    assert (deps.own, deps.session_id, deps.health.is_poisoned) == (None, "given", False)
    assert deps.health.to_dict()["health_score"] == 100
    assert "100/100" in str(deps.health)


@pytest.mark.parametrize("api", APIS)
def test_deps_continue_a_session_with_the_request_that_its_own_history_gives(api):
    script = [Reply("Adding.", calls=ADDITION[0].calls, thinking="A sum."), "It is 3.", "Sure.", "Sure."]
    with Loopback(script) as server:
        deps = build_deps(session_id="sums")
        assert deps.history == []
        agent = agent_for(server, api, system_prompt="You do sums.")
        result = agent.run_sync(QUESTION, deps=deps, instructions="Be brief.")

        deps = build_deps(session_id="sums")
        agent.run_sync("Sure?", deps=deps, message_history=deps.history, instructions=deps.instructions)
        plain = agent_for(server, api, capabilities=[])
        plain.run_sync("Sure?", message_history=result.all_messages(), instructions="Be brief.")
    assert server.requests[2].body == server.requests[3].body
    assert len(only_session().steps) == 3
    assert alarms(only_session()) == []


def test_deps_continue_another_frameworks_session():
    call = {"id": "call:1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1, "b": 2}'}}
    with Monitor().run("begun") as run:
        sent = [{"role": "system", "content": "You do sums."}, {"role": "user", "content": QUESTION}]
        run.model_call(sent).returned({"role": "assistant", "tool_calls": [call]})
        run.tool_call("add", {"a": 1, "b": 2}, call_id="call:1").returned("3")
    with Loopback(["It is 3."]) as server, session("begun"):
        deps = build_deps()
        agent_for(server, "anthropic").run_sync(deps=deps, message_history=deps.history)
    assert server.requests[0].tool_results == ["3"]
    assert "You do sums." in str(server.requests[0].body["system"])
    assert len(Session.load("begun").steps) == 2


def test_at_goes_back_and_needs_a_session():
    with Loopback(ADDITION) as server:
        agent_for(server).run_sync(QUESTION, conversation_id="sums")
    assert [len(build_deps(session_id="sums", at=at).history) for at in (0, None)] == [3, 4]
    with pytest.raises(SessionNotFoundError):
        _ = build_deps(session_id="absent", at=0).history
    with pytest.raises(InputError, match="session_id"):
        build_deps(at=0)


def test_the_example_runs_on_an_openai_endpoint(monkeypatch, capsys):
    script = [Reply(calls=[Call("track", {"order": order})]) for order in (17, 99, 99, 99)]
    with Loopback([*script, "I cannot find it."]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setattr("sys.argv", ["example"])
        runpy.run_path(str(ROOT / "examples" / "pydantic_ai_agent.py"))
    printed = capsys.readouterr().out
    assert "I cannot find it." in printed
    assert "loop" in printed
    assert server.requests[1].tool_results == ["It left the depot on Monday."]
    assert len(only_session().steps) == 5
