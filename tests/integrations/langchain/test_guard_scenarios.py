from ctxhealth_langchain import ContextHealthHandler
from integrations.langchain.guarded_agent import GuardedAgent


class TestAlone(GuardedAgent):
    api = "anthropic"


class TestBesideAHandler(GuardedAgent):
    api = "responses"

    def extras(self):
        return {}, {"callbacks": [ContextHealthHandler()]}
