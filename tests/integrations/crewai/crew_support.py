from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

from loopback import Call, Reply
from scenarios import INSTRUCTIONS, TASK, stock


def llm_for(server, api="chat", **options):
    options |= {"api_key": "unused", "max_retries": 0}
    if api == "anthropic":
        return LLM(model="anthropic/claude-sonnet-4-5", base_url=server.anthropic_url, **options)
    return LLM(
        model="gpt-4o", base_url=server.openai_url, api="responses" if api == "responses" else "completions", **options
    )


def agent_for(server, role="Keeper", tools=(stock,), llm=None, **options):
    tools = [tool(function) for function in tools]
    return Agent(role=role, goal="Count.", backstory=INSTRUCTIONS, llm=llm or llm_for(server), tools=tools, **options)


def task_for(agent, text=TASK, **options):
    return Task(description=text, expected_output="A count.", agent=agent, **options)


def crew_of(*agents, text=TASK, **options):
    return Crew(agents=list(agents), tasks=[task_for(agent, text) for agent in agents], **options)


def counting(request):
    """A model that looks the bolts up once in each task."""
    return Reply("All counted.") if request.tool_results else Reply(calls=[Call("stock", {"item": "bolts"})])
