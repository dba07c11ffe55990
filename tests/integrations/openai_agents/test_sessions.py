import asyncio

import pytest
from agents import GuardrailFunctionOutput, RunConfig, Runner, handoff, input_guardrail, trace
from agents.extensions.handoff_filters import remove_all_tools

from ctxhealth import get_session_id, session
from integrations.openai_agents.support import agent_for, arun, latest, run, watch
from loopback import Call, Loopback, Reply
from scenarios import TASK, alarms, asks, rows, script_of

RULE = "You pack parcels. Never pack more than 12 kg in one box."


def sessions():
    return rows("SELECT session_id, steps FROM sessions ORDER BY ALL")


def agents_seen():
    return [step.agent for step in latest().steps]


def test_the_session_is_the_scope_else_the_group_else_the_trace():
    watch()
    with Loopback(lambda request: "Five.") as server:
        agent = agent_for(server, "chat")
        with session("scope"):
            run(agent, run_config=RunConfig(group_id="group"))
        run(agent, run_config=RunConfig(group_id="group"))
        with trace("turn", group_id="group"):
            run(agent)
        run(agent, run_config=RunConfig(trace_id="trace_1"))
    assert sessions() == [("group", 2), ("scope", 1), ("trace_1", 1)]


def test_scopes_inside_one_trace_stay_apart():
    watch()
    with Loopback(lambda request: "Five.") as server, trace("batch"):
        for name in "aba":
            with session(name):
                run(agent_for(server, "chat"))
    assert sessions() == [("a", 2), ("b", 1)]


def test_the_sessions_id_is_known_after_a_run():
    async def one(agent, name):
        await arun(agent, run_config=RunConfig(group_id=name))
        return get_session_id()

    async def both(agent):
        return await asyncio.gather(one(agent, "a"), one(agent, "b"))

    async def streamed(agent):
        with trace("streamed", trace_id="trace_2"):
            await arun(agent, stream=True)
        return get_session_id()

    watch()
    with Loopback(lambda request: "Five.") as server:
        agent = agent_for(server, "chat")
        assert asyncio.run(both(agent)) == ["a", "b"]
        assert asyncio.run(streamed(agent)) == "trace_2"
        Runner.run_sync(agent, TASK, run_config=RunConfig(trace_id="trace_1"))
        assert get_session_id() == "trace_1"
        result = run(agent, stream=True)
        assert get_session_id() == result.trace.trace_id


@pytest.mark.parametrize("history", ["whole", "filtered", "nested"])
def test_a_handoff_there_and_back_raises_nothing(history):
    watch(agent="boss")
    there, back = [("transfer_to_packer", {})], [("transfer_to_clerk", {})]
    script = script_of(asks(("stock", "bolts")), there, asks(("stock", "boxes")), back, asks(("stock", "nuts")))
    passing = {"input_filter": remove_all_tools if history == "filtered" else None}
    with Loopback(script) as server:
        clerk, packer = agent_for(server, "responses"), agent_for(server, "responses", "packer", instructions=RULE)
        clerk.handoffs, packer.handoffs = [handoff(packer, **passing)], [handoff(clerk, **passing)]
        run(clerk, f"{TASK} Never reserve anything.", run_config=RunConfig(nest_handoff_history=history == "nested"))
    assert agents_seen() == ["boss", "boss", "packer", "packer", "boss", "boss"]
    assert alarms(get_session_id()) == []


def test_a_handoff_may_change_the_api():
    watch()
    with Loopback(script_of([("transfer_to_packer", {})], asks(("stock", "boxes")))) as server:
        run(agent_for(server, "chat", handoffs=[agent_for(server, "responses", "packer", instructions=RULE)]))
    assert [step.reply.format for step in latest().steps] == ["openai-chat", "openai-responses", "openai-responses"]
    assert latest().findings == []


def test_an_agent_used_as_a_tool_raises_nothing(api):
    def script(request):
        if RULE in request.text:
            return "Packed." if request.tool_results else Reply(calls=[Call("stock", {"item": "boxes"})])
        wanted = [["bolts", "nuts"], ["washers"], []][request.turn]
        calls = [Call("pack", {"input": f"Pack the {item}. Never crush the {item}."}) for item in wanted]
        return Reply(calls=calls) if calls else "Done."

    watch(agent="boss")
    with Loopback(script) as server:
        packer = agent_for(server, api, "packer", instructions=RULE)
        run(agent_for(server, api, tools=[packer.as_tool("pack", "Pack an item.")]))
    assert agents_seen() == ["boss", *["packer"] * 4, "boss", "packer", "packer", "boss"]
    assert alarms(get_session_id()) == []
    assert rows("SELECT agent, tool, result, count(*) FROM tool_calls GROUP BY ALL ORDER BY ALL") == [
        ("boss", "pack", "Packed.", 3),
        ("packer", "stock", "5 boxes left", 3),
    ]


def test_a_guardrails_agent_keeps_its_name():
    @input_guardrail(run_in_parallel=False)
    async def screen(context, agent, task):
        await Runner.run(agent_for(server, "chat", "screener", instructions=RULE), task)
        return GuardrailFunctionOutput(None, tripwire_triggered=False)

    watch(agent="boss")
    with Loopback(["Fine.", "Five."]) as server:
        run(agent_for(server, "chat", input_guardrails=[screen]))
    assert agents_seen() == ["screener", "boss"]


def test_a_rule_that_a_filter_drops_is_found():
    def trim(call):
        call.model_data.input = call.model_data.input[len(call.model_data.input) > 4 :]
        return call.model_data

    watch()
    task = [{"role": "user", "content": text} for text in ("Never reserve more than 40 bolts.", TASK)]
    with Loopback(script_of(asks(("stock", "bolts")), asks(("stock", "nuts")))) as server:
        run(agent_for(server, "responses"), task, run_config=RunConfig(call_model_input_filter=trim))
    [finding] = [each for each in latest().findings if each.severity > "info"]
    assert finding.step == 2
    assert "40 bolts" in finding.evidence
