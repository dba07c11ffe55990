from pydantic import BaseModel

from ctxhealth.testing import Playback
from integrations.openai_agents import test_scenarios
from integrations.openai_agents.support import agent_for, latest, run, watch
from loopback import Call, Loopback, Reply
from playback_scenarios import PlaybackOfErrors, PlaybackScenarios, addresses


class TestPlayback(PlaybackScenarios):
    agent = test_scenarios.TestOpenAIAgents()
    agent.api = "responses"


class TestErrors(PlaybackOfErrors):
    agent = test_scenarios.TestOpenAIAgents()
    agent.api = "responses"


class Count(BaseModel):
    bolts: int


def test_a_handoff_to_an_agent_with_a_typed_answer(api):
    def answer(server):
        counter = agent_for(server, api, "counter", instructions="Count.", output_type=Count)
        return run(agent_for(server, api, handoffs=[counter])).final_output

    watch()
    with Loopback([Reply("Passing it on.", calls=[Call("transfer_to_counter")]), '{"bolts": 5}']) as server:
        answer(server)
    with Playback(latest()) as model:
        assert answer(addresses(model)) == Count(bolts=5)
