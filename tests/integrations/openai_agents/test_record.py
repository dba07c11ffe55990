import asyncio
import threading

import openai
import pytest
from agents import MaxTurnsExceeded, ModelSettings, RunConfig, Runner, UserError, function_tool, trace

from ctxhealth import Session, flush, session
from integrations.openai_agents.support import agent_for, arun, latest, run, watch
from loopback import Call, Failure, Loopback, Reply, Usage, chat, responses
from scenarios import HEALTHY, INSTRUCTIONS, TASK, USAGE, asks, reserve, rows, script_of

HIDDEN = RunConfig(trace_include_sensitive_data=False)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@both_ways
def test_every_step_holds_what_the_server_received(api, stream):
    watch()
    script = [Reply("Looking.", calls=[Call("stock", {"item": "bolts"}, id="c1")]), "Five."]
    with Loopback(script) as server:
        run(agent_for(server, api), stream=stream)
    steps = latest().steps
    for step, request in zip(steps, server.requests, strict=True):
        assert [(each.role, each.text) for each in step.request[:2]] == [("system", INSTRUCTIONS), ("user", TASK)]
        assert {each.format for each in [*step.request, step.reply]} == {f"openai-{api}"}
        assert [tool.raw for tool in step.tools] == request.body["tools"]
        assert (step.agent, step.model, step.partial) == ("clerk", "gpt-4o", False)
        assert step.usage.input_tokens == request.tokens
    assert (steps[0].reply.text, steps[0].reply.tool_calls[0].id) == ("Looking.", "c1")
    assert steps[0].reply.key == steps[1].request[2].key
    assert latest().findings == []


def test_calls_are_timed_from_their_start():
    watch()
    with Loopback(script_of(*HEALTHY), latency=0.03) as server:
        run(agent_for(server, "chat"))
    assert all(step.duration_ms >= 30 for step in latest().steps)
    assert rows("SELECT count(duration_ms) FROM tool_calls") == [(2,)]


@both_ways
def test_without_sensitive_data_usage_is_recorded_and_the_log_says_why_nothing_else_is(api, stream, caplog):
    watch()
    with Loopback(script_of(*[asks(("stock", "bolts"))] * 4)) as server:
        run(agent_for(server, api), stream=stream, run_config=HIDDEN)
    assert [
        (step.partial, len(step.request), step.reply, step.error, step.usage.input_tokens, step.usage.cached_tokens)
        for step in latest().steps
    ] == [(True, 0, None, None, 1_005, 1_000)] * 5
    assert latest().findings == []
    assert rows("SELECT step, tool, arguments, failed FROM tool_calls") == [(n, "stock", "", False) for n in range(4)]
    assert caplog.text.count("cannot see content") == 1


def test_a_hidden_step_is_not_compared_with_its_neighbours():
    watch()
    with Loopback(["One.", "Two.", "Three."]) as server, session("s"):
        agent, history = agent_for(server, "responses"), []
        for config in (None, HIDDEN, None):
            question = {"role": "user", "content": f"Never ship more than {len(history) + 5} boxes."}
            history = run(agent, [*history, question], run_config=config).to_input_list()
    assert [(step.partial, len(step.request)) for step in latest().steps] == [(False, 2), (True, 0), (False, 6)]
    assert latest().findings == []


def test_a_stream_without_usage_has_null_counts():
    watch()
    with Loopback(["Five."]) as server:
        run(agent_for(server, "chat", model_settings=ModelSettings()), stream=True)
    assert rows("SELECT input_tokens, cached_tokens, output_tokens, cost_usd FROM steps") == [(None,) * 4]


@pytest.mark.parametrize(
    ("key", "expected"), [("usage", (None, None, None)), ("details", (1_005, None, 7))], ids=["usage", "details"]
)
def test_what_a_server_leaves_out_is_null(api, key, expected, monkeypatch):
    module = chat if api == "chat" else responses
    whole = module.plain

    def sparing(reply, request):
        body = whole(reply, request)
        usage = {name: count for name, count in body.pop("usage").items() if not name.endswith("details")}
        return body if key == "usage" else body | {"usage": usage}

    monkeypatch.setattr(module, "plain", sparing)
    watch()
    with Loopback([Reply("Five.", usage=USAGE)]) as server:
        run(agent_for(server, api))
    assert rows("SELECT input_tokens, cached_tokens, output_tokens FROM steps") == [expected]


def test_zero_cached_tokens_count_where_they_are_known_to_be_reported(api):
    watch()
    with Loopback([Reply("Five.", usage=Usage(50, 2, cached)) for cached in (0, 40, 0)]) as server, session("s"):
        for _ in range(3):
            run(agent_for(server, api))
    assert [step.usage.cached_tokens for step in latest().steps] == [None if api == "chat" else 0, 40, 0]


@pytest.mark.parametrize(
    ("options", "partial"),
    [
        ({"previous_response_id": "resp_0"}, [True] * 3),
        ({"auto_previous_response_id": True}, [False, True, True]),
        # This server does not echo the conversation, so only bare results give it away.
        ({"conversation_id": "conv_1"}, [False, True, True]),
    ],
)
def test_history_that_the_server_holds_is_partial(options, partial):
    watch()
    with Loopback(script_of(*HEALTHY)) as server:
        run(agent_for(server, "responses"), **options)
    assert [step.partial for step in latest().steps] == partial
    assert latest().findings == []


def test_a_conversation_that_the_server_echoes_is_partial_from_the_start(monkeypatch):
    whole = responses.plain
    monkeypatch.setattr(responses, "plain", lambda *given: whole(*given) | {"conversation": {"id": "conv_1"}})
    watch()
    with Loopback(script_of(*HEALTHY)) as server:
        run(agent_for(server, "responses"), conversation_id="conv_1")
    assert [step.partial for step in latest().steps] == [True] * 3


@both_ways
def test_a_failed_call_has_its_error_and_on_chat_its_request(api, stream, caplog):
    watch()
    with Loopback([Failure(400, "The model is resting.")]) as server, pytest.raises(openai.BadRequestError):
        run(agent_for(server, api), stream=stream)
    [step] = latest().steps
    assert "resting" in step.error
    assert latest().error
    assert (step.partial, len(step.request)) == ((False, 2) if api == "chat" else (True, 0))
    assert "cannot see content" not in caplog.text


def test_a_cancelled_call_is_a_failed_step(api):
    arrived, release = threading.Event(), threading.Event()

    def script(request):
        arrived.set()
        release.wait(10)
        return "Too late."

    async def cancel(agent):
        task = asyncio.create_task(arun(agent))
        await asyncio.to_thread(arrived.wait, 10)
        task.cancel()
        await asyncio.wait([task])
        release.set()

    watch()
    with Loopback(script) as server:
        asyncio.run(cancel(agent_for(server, api)))
    assert rows("SELECT error FROM steps") == [("CancelledError",)]


def test_a_tool_that_ends_the_run_has_its_error():
    watch()
    with Loopback(script_of(asks(("reserve", "bolts")))) as server, pytest.raises(UserError):
        run(agent_for(server, "chat", tools=[function_tool(reserve, failure_error_function=None)]))
    [(failed, error)] = rows("SELECT failed, error FROM tool_calls")
    assert failed
    assert "the warehouse is closed" in error


def test_a_run_that_fails_within_a_longer_trace_is_recorded_when_it_fails():
    watch()
    with Loopback(script_of(*HEALTHY)) as server, trace("day") as day:
        with pytest.raises(MaxTurnsExceeded):
            run(agent_for(server, "chat"), max_turns=2)
        assert "Max turns exceeded" in Session.load(day.trace_id).error
        run(agent_for(server, "chat"))
    assert [step.number for step in Session.load(day.trace_id).steps] == [0, 1, 2]


@pytest.mark.parametrize("group_id", [None, "chat-9"])
def test_a_run_that_resumes_after_an_approval_keeps_its_session(group_id):
    @function_tool(needs_approval=True)
    def ship(item: str) -> str:
        return f"{item} shipped"

    processor, config = watch(), RunConfig(group_id=group_id)
    with Loopback(script_of(asks(("ship", "bolts")))) as server:
        agent = agent_for(server, "responses", tools=[ship])
        paused = run(agent, run_config=config)
        assert rows("SELECT result FROM tool_calls") == [(None,)]
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        run(agent, state, run_config=config)
    assert rows("SELECT steps FROM sessions") == [(2,)]
    assert rows("SELECT step, result FROM tool_calls") == [(0, "bolts shipped")]
    assert not processor._tree._nodes


def test_the_options_apply(tmp_path):
    found = []
    watch(
        session_id="s",
        agent="boss",
        tags=["night"],
        store=tmp_path / "own",
        capture="metadata",
        on_finding=found.append,
    )
    with Loopback(script_of(*[asks(("stock", "bolts"))] * 3)) as server:
        Runner.run_sync(agent_for(server, "chat"), TASK)
    flush()
    recorded = Session.load("s", store=tmp_path / "own")
    assert (recorded.tags, recorded.capture, recorded.steps[0].agent) == (("night",), "metadata", "boss")
    assert [finding.kind for finding in found] == ["loop"]
