"""Two agents of the OpenAI Agents SDK and a handoff, with a real model behind any OpenAI-compatible endpoint.

pip install ".[openai-agents]"
OPENAI_API_KEY=... OPENAI_BASE_URL=http://localhost:11434/v1 python examples/openai_agents_agent.py MODEL

Leave out OPENAI_BASE_URL to use OpenAI. A run makes about three short calls.
"""

import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_trace_processors
from openai import AsyncOpenAI

import ctxhealth
from ctxhealth_openai_agents import ContextHealthProcessor

# This replaces the SDK's own exporter, so no trace leaves the machine.
set_trace_processors([ContextHealthProcessor()])


@function_tool
def track_parcel(order: int) -> str:
    """Find where an order's parcel is."""
    return f"Order {order} left the depot this morning and arrives tomorrow."


model = OpenAIChatCompletionsModel(sys.argv[1] if len(sys.argv) > 1 else "gpt-4o-mini", AsyncOpenAI())
shipping = Agent(name="shipping", instructions="You answer questions on deliveries.", model=model, tools=[track_parcel])
desk = Agent(name="desk", instructions="Pass each customer to the right colleague.", model=model, handoffs=[shipping])

try:
    print(Runner.run_sync(desk, "Where is my order 4417?").final_output)
finally:
    print(ctxhealth.report())
