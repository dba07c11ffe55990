"""A crew of two, with a real model behind any OpenAI-compatible endpoint.

pip install ".[crewai]"
OPENAI_API_KEY=... OPENAI_BASE_URL=http://localhost:11434/v1 python examples/crewai_crew.py MODEL

Leave out OPENAI_BASE_URL to use OpenAI. CREWAI_DISABLE_TELEMETRY=true switches off CrewAI's own telemetry.
"""

import sys

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

import ctxhealth
from ctxhealth_crewai import ContextHealthStepHook

SHELVES = {"bolts": 12, "nuts": 340, "washers": 75}


@tool
def stock(item: str) -> str:
    """Count what is left of an item."""
    return f"{SHELVES.get(item, 0)} {item} left"


llm = LLM(model=sys.argv[1] if len(sys.argv) > 1 else "gpt-4o-mini", provider="openai")
keeper = Agent(role="Stock keeper", goal="Know what is low.", backstory="You run a warehouse.", llm=llm, tools=[stock])
buyer = Agent(role="Buyer", goal="Keep 100 of each item in stock.", backstory="You write to suppliers.", llm=llm)
tasks = [
    Task(description="Count the bolts, nuts and washers.", expected_output="A count of each.", agent=keeper),
    Task(description="Order whatever is short.", expected_output="A short letter to the supplier.", agent=buyer),
]

crew = Crew(agents=[keeper, buyer], tasks=tasks, step_callback=ContextHealthStepHook())
try:
    print(crew.kickoff())
finally:
    print(ctxhealth.report())
