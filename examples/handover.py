"""A trip is planned with LangChain, and booked with PydanticAI in another process, on any OpenAI-compatible endpoint.

pip install ".[langchain,pydantic-ai]" langchain-openai
export OPENAI_API_KEY=... OPENAI_BASE_URL=http://localhost:11434/v1
python examples/handover.py plan MODEL        # ends with the id of the next session
python examples/handover.py book MODEL ID

Leave out OPENAI_BASE_URL to use OpenAI. Each half makes a few short calls.
"""

import sys

import ctxhealth

TURNS = [
    "Find me a train to Lyon. Never book a seat that faces backwards, and keep the total under 120 euros.",
    "We decided to travel on Friday.",
    "Actually, let's travel on Monday instead.",
]


def find_trains(city: str) -> dict:
    """List the trains to a city."""
    return {"city": city, "train_id": "TGV-6611", "departs": "09:56", "euros": 89}


def book_seat(train_id: str, day: str) -> str:
    """Book a forward-facing seat."""
    return f"Booked {train_id} on {day}."


def plan(model: str) -> None:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    from ctxhealth_langchain import ContextHealthMiddleware

    agent = create_agent(ChatOpenAI(model=model), [find_trains], middleware=[ContextHealthMiddleware()])
    messages = []
    with ctxhealth.session():
        for turn in TURNS:
            messages = agent.invoke({"messages": [*messages, ("user", turn)]})["messages"]
        manager = ctxhealth.ContextManager.from_session(ctxhealth.get_session_id())
    _, new_id = manager.handover_to_new_session(max_tokens=400)
    print(manager.received)
    print(new_id)


def book(model: str, session_id: str) -> None:
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel

    from ctxhealth_pydantic_ai import ContextHealthCapability

    package = ctxhealth.ContextManager.from_session(session_id).received
    agent = Agent(OpenAIChatModel(model), tools=[book_seat], capabilities=[ContextHealthCapability()])
    with ctxhealth.session(session_id):
        print(agent.run_sync("Please book it.", message_history=package.to_messages("pydantic-ai")).output)
    print(ctxhealth.ContextManager.from_session(session_id).losses())


match sys.argv[1:]:
    case ["plan", model]:
        plan(model)
    case ["book", model, session_id]:
        book(model, session_id)
    case _:
        sys.exit(__doc__)
