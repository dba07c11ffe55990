import pytest
from crewai.hooks.dispatch import InterceptionPoint, scoped_hooks

from ctxhealth_crewai import ContextHealthStepHook
from guard_scenarios import GuardScenarios
from integrations.crewai.crew_support import agent_for, crew_of, llm_for


def editing(edit):
    """An application's own hook, whose changes CrewAI keeps."""
    edited = []

    def hook(context):
        messages = context.messages
        if edit == "forget" and sum(each["role"] == "tool" for each in messages) >= 3:
            start = [at for at, each in enumerate(messages) if each.get("tool_calls")][-2]
            messages[1:start] = [{"role": "user", "content": "Carry on."}]
        elif edit == "orphan" and not edited and sum(each["role"] == "tool" for each in messages) >= 3:
            edited.append(messages.pop(2))

    return scoped_hooks({InterceptionPoint.PRE_MODEL_CALL: [hook]})


@pytest.mark.usefixtures("no_waiting")
class TestGuardedCrew(GuardScenarios):
    def crew(self, server, task, tools, guard, stream, model):
        llm = llm_for(server)
        llm.model = model or llm.model
        agent = agent_for(server, tools=tools, llm=llm, max_iter=30)
        return crew_of(agent, text=task, stream=stream, step_callback=ContextHealthStepHook(guard=guard))

    def run(self, server, task, tools, guard, *, stream=False, edit=None, model=None):
        with editing(edit):
            output = self.crew(server, task, tools, guard, stream, model).kickoff()
            if not stream:
                return output.raw
            streamed = "".join(chunk.content for chunk in output)
        assert streamed.endswith(output.result.raw)
        return output.result.raw

    async def arun(self, server, task, tools, guard, *, stream=False, edit=None, model=None):
        with editing(edit):
            output = await self.crew(server, task, tools, guard, stream, model).akickoff()
            if not stream:
                return output.raw
            streamed = "".join([chunk.content async for chunk in output])
        assert streamed.endswith(output.result.raw)
        return output.result.raw
