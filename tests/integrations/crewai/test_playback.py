from integrations.crewai import test_scenarios
from playback_scenarios import PlaybackOfErrors, PlaybackScenarios


class TestPlayback(PlaybackScenarios):
    agent = test_scenarios.TestCrewAI()
    agent.api = "anthropic"


class TestErrors(PlaybackOfErrors):
    agent = test_scenarios.TestCrewAI()
    agent.api = "chat"
