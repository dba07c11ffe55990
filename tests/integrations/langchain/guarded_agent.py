from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRetryMiddleware
from langchain_core.messages import HumanMessage

from ctxhealth_langchain import ContextHealthMiddleware
from guard_scenarios import GuardScenarios
from integrations.langchain.handler_support import model_for
from scenarios import INSTRUCTIONS


class Editing(AgentMiddleware):
    def __init__(self, edit):
        self.edit = edit

    def wrap_model_call(self, request, handler):
        messages = request.messages
        if self.edit and sum(each.type == "tool" for each in messages) >= 3:
            kept = [HumanMessage("Carry on."), *messages[-4:]] if self.edit == "forget" else messages[:1] + messages[2:]
            request = request.override(messages=kept)
        return handler(request)

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


class GuardedAgent(GuardScenarios):
    api = "chat"

    def extras(self):
        """Options for the agent, and for its run."""
        return {}, {}

    def prepare(self, server, task, tools, guard, stream=False, edit=None, model=None):
        named = {"model": model} if model else {}
        chat = model_for(server, self.api, stream_usage=True, streaming=stream, max_tokens=100, **named)
        # It makes a reply of any error that it retries, which a halt has to get past.
        retrying = ModelRetryMiddleware(initial_delay=0, on_failure="continue" if guard.max_steps else "error")
        options, config = self.extras()
        middleware = [retrying, Editing(edit), ContextHealthMiddleware(guard)]
        agent = create_agent(chat, tools, system_prompt=INSTRUCTIONS, middleware=middleware, **options)
        return agent, {"messages": [("user", task)]}, config

    def run(self, *arguments, **options):
        agent, *given = self.prepare(*arguments, **options)
        return agent.invoke(*given)["messages"][-1].text

    async def arun(self, *arguments, **options):
        agent, *given = self.prepare(*arguments, **options)
        return (await agent.ainvoke(*given))["messages"][-1].text
