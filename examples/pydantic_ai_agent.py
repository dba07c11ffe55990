"""A PydanticAI agent whose tool reads the session's health, on any OpenAI-compatible endpoint.

pip install ".[pydantic-ai]" openai
OPENAI_API_KEY=... OPENAI_BASE_URL=http://localhost:11434/v1 python examples/pydantic_ai_agent.py MODEL

Leave out OPENAI_BASE_URL to use OpenAI. A run makes a few short calls.
"""

import sys
from dataclasses import dataclass

from pydantic_ai import Agent, RunContext
from pydantic_ai.models.openai import OpenAIChatModel

import ctxhealth
from ctxhealth_pydantic_ai import ContextHealthCapability, ContextHealthDeps, build_deps


@dataclass
class Shop:
    orders: dict[int, str]


agent = Agent(
    OpenAIChatModel(sys.argv[1] if len(sys.argv) > 1 else "gpt-4o-mini"),
    deps_type=ContextHealthDeps[Shop],
    instructions="You answer questions about a shop's orders.",
    capabilities=[ContextHealthCapability()],
)


@agent.tool
def track(ctx: RunContext[ContextHealthDeps[Shop]], order: int) -> str:
    """Say where an order is."""
    if ctx.deps.health.is_poisoned:
        return "Stop here, and tell the customer that a colleague will take over."
    return ctx.deps.own.orders.get(order, "There is no news of that order.")


deps = build_deps(Shop({17: "It left the depot on Monday."}))
try:
    print(agent.run_sync("Where are my orders 17 and 99?", deps=deps).output)
finally:
    print(ctxhealth.report())
