import pytest
from pydantic_ai import RunContext

import ctxhealth
from ctxhealth import InputError
from ctxhealth_pydantic_ai import ContextHealthDeps, build_deps
from integrations.pydantic_ai.agent_support import APIS, agent_for
from loopback import Call, Loopback, Reply
from pack_scenarios import PackScenarios, full_pack, marked_texts
from scenarios import stock


@pytest.fixture(params=APIS)
def api(request):
    return request.param


class TestPydanticAI(PackScenarios):
    def send(self, server, api, compiled):
        agent_for(server, api, tools=[stock], instructions="Be kind.").run_sync(**compiled.to_request("pydantic-ai"))

    def check_hints(self, api, body, compiled):
        if api == "anthropic":
            assert marked_texts(body)[-1].endswith("Answer from the documents.")
        else:
            assert body["prompt_cache_key"] == compiled.cache_plan().cache_key


def test_a_tool_reads_what_the_pack_included_and_nothing_else():
    def read(ctx: RunContext[ContextHealthDeps[str]], name: str) -> str:
        return f"{ctx.deps.own}: {item.content}" if (item := ctx.deps.items.get(name)) else "absent"

    compiled = full_pack()
    calls = [Call("read", {"name": name}) for name in ("refunds", "archive")]
    with Loopback([Reply(calls=calls), "Yes."]) as server:
        agent = agent_for(server, tools=[read], deps_type=ContextHealthDeps)
        agent.run_sync(**compiled.to_request("pydantic-ai"), deps=build_deps("mine", pack=compiled))
    assert server.requests[1].tool_results[1:] == ["mine: Refunds take {five} days.", "absent"]


def test_deps_take_only_a_compiled_pack():
    with pytest.raises(InputError, match="pack: expected"):
        build_deps(pack="rules")


def test_a_pattern_that_matches_all_leaves_a_history_that_the_framework_reads():
    from pydantic_ai import messages as own

    history = [
        own.ModelRequest([own.UserPromptPart("Count.")]),
        own.ModelResponse([own.ToolCallPart("stock", {}, "c1")], finish_reason="tool_call"),
        own.ModelRequest([own.ToolReturnPart("stock", "Nine", "c1")]),
    ]
    pack = ctxhealth.ContextPack(token_budget=9_000, policy=ctxhealth.ContextPolicy(patterns={"all": "."}))
    _, call, result = pack.add_messages(history).compile().to_request("pydantic-ai")["message_history"]
    assert call.parts[0].tool_call_id == result.parts[0].tool_call_id
    assert result.parts[0].content.startswith("[secret:all:")
