import uuid

from integrations.langgraph import test_scenarios
from playback_scenarios import PlaybackScenarios


class FreshThreads(test_scenarios.Agent):
    def prepare(self, *arguments):
        agent, state, _ = super().prepare(*arguments)
        return agent, state, {"configurable": {"thread_id": str(uuid.uuid4())}}


class TestRecordedByTheSaverAlone(PlaybackScenarios):
    agent = FreshThreads()
