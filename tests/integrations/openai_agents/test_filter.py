"""The filter alone, and its `run_config`, among the SDK's other features."""

import asyncio

import pytest
from agents import (
    Agent,
    ModelRetrySettings,
    ModelSettings,
    OpenAIProvider,
    RunConfig,
    Runner,
    SQLiteSession,
    get_trace_processors,
)
from agents.run_config import ModelInputData
from pydantic import BaseModel

import ctxhealth
from ctxhealth import Guard, InputError, RunHalted
from ctxhealth_openai_agents import ContextHealthFilter
from guard_scenarios import KEY, NOTE, TASK, acts, counts, settings, stock, stuck
from integrations.openai_agents.support import agent_for, client_for, run, watch
from loopback import Call, Failure, Loopback, Reply, Usage
from scenarios import alarms, rows

BILLED = Usage(10_000, 1)


@pytest.fixture(params=["filter", "run_config"])
def config_for(request):
    def config(agent, guard, options=None, **fields):
        guarded = ContextHealthFilter(guard, **options or {})
        if request.param == "filter":
            return RunConfig(call_model_input_filter=guarded, **fields)
        return guarded.run_config(model=agent.model, **fields)

    return config


def clerk(server, api="responses", **fields):
    return agent_for(server, api, **{"tools": [stock, settings]} | fields)


@pytest.mark.parametrize(
    ("beside", "api", "stream", "fields"),
    [
        (None, "chat", False, {"tracing_disabled": True}),
        (None, "responses", True, {"tracing_disabled": True}),
        (None, "responses", False, {"trace_include_sensitive_data": False}),
        (watch, "chat", True, {}),
        (watch, "responses", False, {"trace_include_sensitive_data": False}),
        (ctxhealth.start, "responses", False, {}),
        (ctxhealth.start, "chat", False, {"tracing_disabled": True}),
        (lambda: ctxhealth.start(guard=Guard(max_steps=50)), "chat", False, {}),
    ],
)
def test_a_limit_counts_what_was_billed_and_each_call_once(config_for, beside, api, stream, fields):
    if beside:
        beside()
    with Loopback(counts(9, BILLED)) as server:
        agent = clerk(server, api)
        with pytest.raises(RunHalted) as raised:
            run(agent, TASK, stream=stream, run_config=config_for(agent, Guard(max_tokens=30_010), **fields))
    assert len(server.requests) == 3
    recorded = rows("SELECT session_id, agent, input_tokens FROM steps ORDER BY step")
    assert recorded == [(raised.value.session_id, "clerk", 10_000)] * 3


def test_without_tracing_a_runs_last_call_is_recorded_and_the_next_run_is_another_session(config_for):
    with Loopback(lambda request: Reply("Done.", usage=BILLED)) as server:
        agent = clerk(server)
        config = config_for(agent, Guard(max_steps=1), tracing_disabled=True)

        async def twice():
            return [(await Runner.run(agent, TASK, run_config=config)).final_output for _ in range(2)]

        assert asyncio.run(twice()) == ["Done.", "Done."]
    assert rows("SELECT step, input_tokens, error FROM steps") == [(0, 10_000, None)] * 2
    assert get_trace_processors() == ()


def test_an_agent_used_as_a_tool_shares_the_limit_without_tracing(config_for):
    def model(request):
        asks = "Ask the clerk." in request.text
        return Reply(calls=[Call("clerk", {"input": "Count."})], usage=BILLED) if asks else Reply("3", usage=BILLED)

    with Loopback(model) as server:
        tool = clerk(server).as_tool("clerk", "Counts.")
        boss = clerk(server, name="boss", tools=[tool], instructions="Ask the clerk.")
        with pytest.raises(RunHalted):
            run(boss, TASK, run_config=config_for(boss, Guard(max_tokens=40_010), tracing_disabled=True))
    assert rows("SELECT agent, input_tokens FROM steps ORDER BY step") == [("boss", 10_000), ("clerk", 10_000)] * 2


def test_a_handoff_and_a_session_keep_the_users_items(config_for):
    script = [Reply(calls=[Call("settings")]), Reply(calls=[Call("transfer_to_porter")]), "Done.", "Still done."]
    with Loopback(script) as server, ctxhealth.session("kept"):
        porter = clerk(server, name="porter", instructions=f"Use {KEY}")
        agent, memory = clerk(server, handoffs=[porter]), SQLiteSession("kept")
        result = run(agent, TASK, session=memory, run_config=config_for(agent, Guard()))
        run(porter, "Sure?", session=memory, run_config=config_for(agent, Guard()))
    assert not any(KEY[10:30] in str(request.body) for request in server.requests)
    assert server.requests[-1].body["instructions"].startswith("Use [secret:")
    assert KEY in str(result.to_input_list())
    assert KEY in str(asyncio.run(memory.get_items()))
    memory.close()
    assert rows("SELECT agent FROM steps ORDER BY step") == [("clerk",)] * 2 + [("porter",)] * 2
    assert alarms("kept") == []


def test_a_history_that_the_server_holds_gets_each_item_once(config_for):
    def model(request):
        seen.append(request)
        return (
            Reply(calls=[Call("settings")]) if len(seen) == 1 else "Done." if NOTE in request.text else stuck(request)
        )

    seen = []
    with Loopback(model) as server:
        agent = clerk(server)
        config = config_for(agent, Guard())
        assert run(agent, f"{TASK} {KEY}", auto_previous_response_id=True, run_config=config).final_output == "Done."
    assert not any(KEY[10:30] in str(request.body) for request in server.requests)
    assert [len(request.body["input"]) for request in server.requests] == [1, 1, 1, 1, 2]
    assert [action for _, action, _, _ in acts()] == ["redact", "redact", "nudge"]


def test_the_filters_own_options_apply_beside_a_processor(config_for):
    processor = watch()
    with Loopback(counts(1)) as server:
        agent = clerk(server)
        run(agent, TASK, run_config=config_for(agent, Guard(), {"session_id": "mine"}))
    assert rows("SELECT session_id, steps, tool_calls FROM sessions") == [("mine", 2, 1)]
    assert rows("SELECT duration_ms IS NOT NULL FROM tool_calls") == [(True,)]
    assert get_trace_processors()[0] is processor


def test_the_sdks_own_retry_is_a_step(config_for):
    retry = ModelRetrySettings(max_retries=1, backoff={"initial_delay": 0}, policy=lambda context: True)
    with Loopback([Failure.rate_limit(), Reply("Done.", usage=BILLED)]) as server:
        agent = clerk(server, model_settings=ModelSettings(retry=retry))
        run(agent, TASK, run_config=config_for(agent, Guard()))
    assert rows("SELECT error IS NULL, input_tokens FROM steps ORDER BY step") == [(False, None), (True, 10_000)]


def test_the_users_filters_run_first():
    def saying(text):
        return lambda data: ModelInputData(data.model_data.input, f"{data.model_data.instructions} {text}")

    async def later(data):
        return saying(KEY)(data)

    with Loopback(["Done."]) as server:
        agent = clerk(server, instructions="First.")
        own = RunConfig(model=agent.model, call_model_input_filter=saying("Second."))
        run(agent, TASK, run_config=ContextHealthFilter(Guard(), before=later).run_config(own))
    assert server.requests[0].body["instructions"].startswith("First. Second. [secret:")


def test_a_healthy_request_is_the_same_with_a_guard():
    with Loopback(lambda request: "Done.") as server:
        for make in (RunConfig, ContextHealthFilter(Guard()).run_config):
            provider = OpenAIProvider(openai_client=client_for(server))
            run(Agent("clerk", instructions="Be brief."), TASK, run_config=make(model_provider=provider))
    plain, guarded = (request.body for request in server.requests)
    assert guarded == plain


def test_a_stop_is_raised_where_text_is_no_answer():
    class Count(BaseModel):
        left: int

    guarded = ContextHealthFilter(Guard(max_steps=1, on_halt="stop"))
    with Loopback(counts(9)) as server:
        agent = clerk(server, output_type=Count)
        with pytest.raises(RunHalted):
            run(agent, TASK, run_config=guarded.run_config(model=agent.model))


def test_a_model_that_an_agent_holds_gets_the_filter_and_a_warning(caplog):
    with Loopback(counts(9)) as server, pytest.raises(RunHalted):
        run(clerk(server), TASK, run_config=ContextHealthFilter(Guard(max_steps=2, on_halt="stop")).run_config())
    assert (len(server.requests), caplog.text.count("run_config(model=...)")) == (2, 1)


@pytest.mark.parametrize("arguments", [{"guard": None}, {"guard": Guard(compress=False), "before": "trim"}])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        ContextHealthFilter(**arguments)
