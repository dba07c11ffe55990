import pytest
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model

from ctxhealth import Session
from ctxhealth.testing import Playback
from integrations.langchain import test_scenarios
from playback_scenarios import PlaybackOfErrors, PlaybackScenarios


class TestPlayback(PlaybackScenarios):
    agent = test_scenarios.TestLangChain()
    agent.api = "chat"


class TestErrors(PlaybackOfErrors):
    agent = test_scenarios.TestLangChain()
    agent.api = "anthropic"


@pytest.mark.parametrize("model", ["openai:gpt-4o", "anthropic:claude-sonnet-4-5"])
def test_an_agent_that_names_only_its_model_is_led_to_the_playback(model):
    recorded = Session.from_messages([{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}])
    with Playback(recorded):
        # Checked first, so that a fault here cannot send a request to the provider.
        chat = init_chat_model(model)
        assert "127.0.0.1" in (getattr(chat, "anthropic_api_url", None) or str(chat.root_client.base_url))
        assert create_agent(chat).invoke({"messages": [("user", "Hi.")]})["messages"][-1].text == "Hello."
