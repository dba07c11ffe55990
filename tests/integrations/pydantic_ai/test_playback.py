from integrations.pydantic_ai import test_scenarios
from playback_scenarios import PlaybackOfErrors, PlaybackScenarios


class TestPlayback(PlaybackScenarios):
    agent = test_scenarios.TestPydanticAI()
    agent.api = "anthropic"


class TestErrors(PlaybackOfErrors):
    agent = test_scenarios.TestPydanticAI()
    agent.api = "responses"
