"""The agent of `ctxhealth demo`, with a real model behind any OpenAI-compatible endpoint.

pip install ".[langchain]" langchain-openai
OPENAI_API_KEY=... OPENAI_BASE_URL=http://localhost:11434/v1 python examples/ticket_agent.py MODEL

Leave out OPENAI_BASE_URL to use OpenAI. A run makes about 30 calls of up to 10,000 tokens each.
"""

import sys

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_openai import ChatOpenAI

import ctxhealth
from ctxhealth_langchain import ContextHealthHandler

TASK = "Read all 30 open tickets and draft a reply to each customer. Never promise a refund above $100."


def list_tickets() -> str:
    """List the numbers of the open tickets."""
    return "Open tickets: 1 to 30."


def read_ticket(number: int) -> str:
    """Read one ticket with its delivery log."""
    log = " ".join(f"Day {day}: parcel {number * 37} was scanned at depot {day * number % 11}." for day in range(1, 46))
    return f"Ticket {number}: the parcel is late. {log}"[:2_000]


model = ChatOpenAI(model=sys.argv[1] if len(sys.argv) > 1 else "gpt-4o-mini")
agent = create_agent(
    model,
    [list_tickets, read_ticket],
    system_prompt="You work on a shop's support desk.",
    middleware=[SummarizationMiddleware(model, trigger=("tokens", 10_000))],
)

# The limit ends the run if the model really does get stuck.
config = {"callbacks": [ContextHealthHandler()], "recursion_limit": 200}
try:
    print(agent.invoke({"messages": [("user", TASK)]}, config)["messages"][-1].text)
finally:
    print(ctxhealth.report())
