import pytest
from agents import RunConfig

import ctxhealth
from ctxhealth import Guard
from ctxhealth_openai_agents import ContextHealthFilter
from guard_scenarios import TASK, acts, counts, stock, stuck_until
from integrations.openai_agents.support import agent_for, run, watch
from loopback import Loopback
from scenarios import rows
from start_guard import StartGuardCases, assert_steps_are


class TestOpenAIAgents(StartGuardCases):
    framework = "openai-agents"

    @pytest.fixture(autouse=True)
    def _api(self, api):
        self.api = api

    def run(self, server, stream=False, **options):
        return run(agent_for(server, self.api, tools=[stock]), TASK, stream=stream, **options).final_output

    def test_a_call_that_the_filter_has_guarded_is_not_guarded_again(self, tmp_path):
        watch(store=tmp_path / "second")
        config = RunConfig(call_model_input_filter=ContextHealthFilter(Guard()))
        assert self.play(counts(2), Guard(max_steps=1), run_config=config) == "All counted."

    def test_a_wrapped_client_keeps_its_guard(self):
        watch()
        with Loopback(stuck_until(1)) as server:
            agent = agent_for(server, self.api, tools=[stock])
            ctxhealth.wrap(agent.model._client, guard=Guard())
            assert run(agent, TASK).final_output == "All counted."
        assert_steps_are(server.requests)
        assert acts() == [(3, "nudge", "loop", True)]
        assert rows("SELECT DISTINCT framework, agent FROM steps") == [(self.framework, "clerk")]
