import asyncio

import pytest
from agents import Agent, ModelSettings, OpenAIProvider, RunConfig, function_tool
from agents.run_config import ModelInputData

from ctxhealth import Guard
from ctxhealth_openai_agents import ContextHealthFilter
from guard_scenarios import GuardScenarios, acts, counts, reader, reads_every_page
from integrations.openai_agents.support import arun, client_for
from scenarios import INSTRUCTIONS


def editing(edit):
    def edited(data):
        items = data.model_data.input
        if edit and sum(item.get("type") == "function_call_output" for item in items) >= 3:
            forgotten = [{"role": "user", "content": "Carry on."}, *items[-4:]]
            items = forgotten if edit == "forget" else items[:1] + items[2:]
        return ModelInputData(items, data.model_data.instructions)

    return edited


class TestOpenAIAgents(GuardScenarios):
    api, filter_only = "responses", False

    def run(self, *arguments, **options):
        return asyncio.run(self.arun(*arguments, **options))

    async def arun(self, server, task, tools, guard, *, stream=False, edit=None, model=None):
        settings = ModelSettings(include_usage=True, max_tokens=100)
        tools = list(map(function_tool, tools))
        agent = Agent("clerk", instructions=INSTRUCTIONS, model=model or "gpt-4o", tools=tools, model_settings=settings)
        provider = OpenAIProvider(openai_client=client_for(server), use_responses=self.api == "responses")
        guarded = ContextHealthFilter(guard, before=editing(edit))
        if self.filter_only:
            config = RunConfig(model_provider=provider, call_model_input_filter=guarded)
        else:
            config = guarded.run_config(model_provider=provider)
        return (await arun(agent, task, stream=stream, run_config=config, max_turns=30)).final_output

    def test_an_overflow_is_repaired_on_chat(self):
        self.api = "chat"
        self.test_an_overflow_is_repaired_and_no_tool_runs_twice("async", stream=True)

    def test_a_loop_is_cut_on_chat(self):
        self.api = "chat"
        self.test_a_loop_is_taken_out("cut", 1)

    @pytest.mark.parametrize(
        ("api", "scenario"),
        [
            ("chat", "a_healthy_run_is_left_alone"),
            ("chat", "a_model_that_ignores_everything_is_halted"),
            ("chat", "a_broken_pair_is_mended"),
            ("responses", "a_cost_limit_without_a_price_is_refused"),
            ("responses", "a_lost_rule_is_put_back"),
            ("responses", "a_secret_is_not_sent"),
            ("responses", "compression_is_rare_and_repeats_itself"),
        ],
    )
    def test_the_filter_alone(self, api, scenario):
        self.api, self.filter_only = api, True
        getattr(self, f"test_{scenario}")()

    def test_the_filter_alone_raises_a_graceful_stop(self):
        self.filter_only = True
        assert self.halted(counts(9), Guard(max_steps=1, on_halt="stop")).reason == "max_steps"

    def test_the_filter_alone_leaves_a_rejection_to_the_caller(self):
        self.filter_only = True
        with pytest.raises(Exception, match="context"):
            self.play(reads_every_page, Guard(), tools=[reader()[0]], window=2_000)
        assert acts() == []
