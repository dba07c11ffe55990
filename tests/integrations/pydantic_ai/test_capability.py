import asyncio
import warnings

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, NativeOutput, PromptedOutput, Tool
from pydantic_ai.capabilities import ModelFallback, ProcessHistory
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models.fallback import FallbackModel

from ctxhealth import InputError, Session, flush, sql
from ctxhealth_pydantic_ai import ContextHealthCapability
from integrations.pydantic_ai.agent_support import (
    ADDITION,
    APIS,
    QUESTION,
    add,
    agent_for,
    alarms,
    assert_recorded_as_received,
    model_for,
    only_session,
    rows,
    streamed,
)
from loopback import Call, Failure, Loopback, Reply, Usage


class Sum(BaseModel):
    total: int


@pytest.mark.parametrize("api", APIS)
def test_the_record_is_what_the_server_received(api):
    def add(a: int, b: int) -> Sum:
        """Add two numbers."""
        return Sum(total=a + b)

    with Loopback([ADDITION[0], Reply('{"total": 3}', usage=Usage(100, 5, cached=60, cache_write=30))]) as server:
        agent = Agent(
            model_for(server, api, settings={"max_tokens": 99}),
            system_prompt="You do sums.",
            instructions=["Be brief.", lambda: "It is Monday."],
            tools=[add],
            output_type=PromptedOutput(Sum),
            model_settings={"extra_headers": {"x-team": "sums"}},
            capabilities=[ContextHealthCapability()],
        )
        assert agent.run_sync(QUESTION).output == Sum(total=3)
    assert_recorded_as_received(server)
    last = only_session().steps[-1]
    assert [message.role for message in last.request] == ["system", "system", "user", "assistant", "tool"]
    assert last.params == {"max_tokens": 99}
    assert (last.usage.input_tokens, last.usage.cached_tokens) == (100, 60)
    assert api != "anthropic" or last.usage.cache_write_tokens == 30
    assert rows("SELECT result, duration_ms IS NOT NULL FROM tool_calls") == [('{"total":3}', True)]


@pytest.mark.parametrize(("api", "output"), [("anthropic", Sum), ("responses", NativeOutput(Sum))])
def test_structured_output_and_settings_are_asked_for_in_the_same_words(api, output):
    def script(request):
        if "final_result" in request.tool_names:
            return Reply(calls=[Call("final_result", {"total": 3})])
        return '{"total": 3}'

    with Loopback(script) as server:
        agent = agent_for(server, api, capabilities=[], output_type=output, model_settings={"cache": True})
        for capabilities in ([], [ContextHealthCapability()]):
            assert agent.run_sync(QUESTION, conversation_id="sums", capabilities=capabilities).output == Sum(total=3)
    assert server.requests[0].body == server.requests[1].body
    assert [tool.name for tool in only_session().steps[0].tools] == server.requests[1].tool_names


def test_a_history_processor_that_drops_a_rule_is_seen():
    def forget(messages):
        return [ModelRequest([UserPromptPart("Carry on.")]), *messages[1:]] if len(messages) > 1 else messages

    with Loopback(ADDITION) as server:
        agent = agent_for(server, capabilities=[ContextHealthCapability(), ProcessHistory(forget)])
        agent.run_sync("Add 1 and 2. Never promise a refund above $100.")
    assert_recorded_as_received(server)
    assert "lost_instruction" in alarms(only_session())


def test_changes_made_in_place_are_seen():
    def edit(messages):
        if len(messages) > 1:
            messages[0].parts[0].content = "What is one and two?"
            messages[1].parts[0].content = "Summing."
        return messages

    async def describe(ctx, tool_def):
        tool_def.parameters_json_schema["properties"]["a"]["description"] = f"Step {ctx.run_step}"
        return tool_def

    with (
        Loopback([ADDITION[0], Reply(calls=[Call("add", {"a": 2, "b": 2})]), "4"]) as server,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        capabilities = [ContextHealthCapability(), ProcessHistory(edit)]
        agent_for(server, tools=[Tool(add, prepare=describe)], capabilities=capabilities).run_sync(QUESTION)
    assert "one and two" in server.requests[1].text
    assert_recorded_as_received(server)


def test_iter_is_recorded():
    async def walk(agent):
        async with agent.iter(QUESTION) as run:
            async for node in run:
                if Agent.is_model_request_node(node):
                    async with node.stream(run.ctx) as events:
                        assert [event async for event in events]
        return run.result.output

    with Loopback(ADDITION) as server:
        assert asyncio.run(walk(agent_for(server, "responses"))) == "It is 3."
    assert_recorded_as_received(server)
    assert [step.reply.text for step in only_session().steps] == ["Adding.", "It is 3."]


@pytest.mark.parametrize(("same", "stream"), [(True, False), (False, True)])
def test_on_both_agent_and_run_it_records_once(same, stream, store):
    async def drain(ctx, events):
        async for _ in events:
            pass

    heard = [], []
    first = ContextHealthCapability(on_finding=heard[0].append)
    second = first if same else ContextHealthCapability(on_finding=heard[1].append)
    with Loopback([Reply(calls=[Call("add", {"a": 1, "b": 2})])] * 3 + ["3"]) as server:
        agent = agent_for(server, capabilities=[first])
        agent.run_sync(QUESTION, capabilities=[second], event_stream_handler=drain if stream else None)
    flush(store=store)
    assert rows("SELECT (SELECT count(*) FROM steps), (SELECT count(*) FROM tool_calls)") == [(4, 3)]
    assert [finding.kind for finding in heard[0]] == ["loop"]
    assert heard[1] == ([] if same else heard[0])


def test_two_stores_each_get_the_run(tmp_path):
    with Loopback(ADDITION) as server:
        agent_for(server).run_sync(QUESTION, capabilities=[ContextHealthCapability(store=tmp_path / "other")])
    assert len(only_session().steps) == 2
    assert sql("SELECT count(*) FROM steps", store=tmp_path / "other").fetchall() == [(2,)]


def test_each_attempt_of_a_fallback_is_a_step():
    with Loopback([Failure.server_error(), "3"]) as server:
        capabilities = [ContextHealthCapability(), ModelFallback(model_for(server, "anthropic"))]
        assert agent_for(server, capabilities=capabilities).run_sync(QUESTION).output == "3"
    assert rows("SELECT model, error IS NULL FROM steps") == [("gpt-4o", False), ("claude-sonnet-4-5", True)]


def test_a_fallback_model_is_one_step_priced_as_the_model_that_answered():
    with Loopback([Failure.server_error(), "3"]) as server:
        model = FallbackModel(model_for(server), model_for(server, "anthropic"))
        Agent(model, capabilities=[ContextHealthCapability()]).run_sync(QUESTION)
    assert rows("SELECT model, cost_usd > 0 FROM steps") == [("claude-sonnet-4-5", True)]


def test_bad_arguments_and_a_rejected_output_are_recorded_with_their_retries():
    script = [
        Reply(calls=[Call("add", {"a": "one", "b": 2})]),
        "Three.",
        Reply(calls=[Call("final_result", {"total": 3})]),
    ]
    with Loopback(script) as server:
        assert agent_for(server, "anthropic", output_type=Sum).run_sync(QUESTION).output == Sum(total=3)
    assert_recorded_as_received(server)
    assert rows("SELECT failed FROM tool_calls WHERE tool = 'add'") == [(True,)]
    assert alarms(only_session()) == ["unknown_tool"]


def test_a_tools_exception_reaches_the_host_and_the_record():
    fault = KeyError("no abacus")

    def add(a: int, b: int) -> int:
        raise fault

    with Loopback(ADDITION) as server, pytest.raises(KeyError) as raised:
        agent_for(server, tools=[add]).run_sync(QUESTION)
    assert raised.value is fault
    assert rows("SELECT failed, error FROM tool_calls") == [(True, "KeyError: 'no abacus'")]


def test_a_call_that_waits_for_approval_has_not_failed():
    with Loopback(ADDITION) as server:
        agent = agent_for(server, tools=[Tool(add, requires_approval=True)], output_type=[str, DeferredToolRequests])
        history = agent.run_sync(QUESTION).all_messages()
        agent.run_sync(message_history=history, deferred_tool_results=DeferredToolResults(approvals={"call_add": True}))
    assert rows("SELECT result, failed FROM tool_calls") == [("3", False)]
    assert alarms(only_session()) == []


def test_a_broken_stream_is_an_error():
    with Loopback([Reply("It is three.", cut_after=2)]) as server, pytest.raises(ModelAPIError) as raised:
        asyncio.run(streamed(agent_for(server)))
    [step] = only_session().steps
    assert step.reply is None
    assert raised.type.__name__ in step.error


def test_a_stream_that_is_left_early_is_not_a_reply():
    async def glance(agent):
        async with agent.run_stream(QUESTION) as result:
            await result.cancel()

    with Loopback([Reply("It is three, as ever.", chunks=9)]) as server:
        asyncio.run(glance(agent_for(server)))
    [step] = only_session().steps
    assert (step.reply, step.error) == (None, "StreamLeftError: the stream was not read to its end")


def test_options():
    with pytest.raises(InputError, match="capture"):
        ContextHealthCapability(capture="most")
    capability = ContextHealthCapability(session_id=7, agent="clerk", tags={"team": "sums"}, capture="metadata")
    with Loopback(ADDITION) as server:
        agent_for(server, capabilities=[capability]).run_sync(QUESTION)
    assert rows("SELECT session_id, tags FROM sessions") == [("7", ["team=sums"])]
    assert {step.agent for step in Session.load("7").steps} == {"clerk"}
    assert QUESTION not in str(rows("SELECT * FROM messages"))
