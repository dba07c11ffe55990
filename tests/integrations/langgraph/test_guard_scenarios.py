from ctxhealth_langgraph import ContextHealthSaver
from integrations.langchain.guarded_agent import GuardedAgent


class TestWithTheSaver(GuardedAgent):
    def extras(self):
        return {"checkpointer": ContextHealthSaver()}, {"configurable": {"thread_id": "guarded"}}
