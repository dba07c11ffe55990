"""A LangGraph agent that remembers its conversation from one process to the next, on any OpenAI-compatible endpoint.

pip install ".[langgraph]" langchain-openai
OPENAI_API_KEY=... OPENAI_BASE_URL=http://localhost:11434/v1 python examples/langgraph_agent.py MODEL

Leave out OPENAI_BASE_URL to use OpenAI. Type a question a line, such as "How many bolts are left?", and end with
Ctrl-D. Then run it again, and ask what you asked before.
"""

import sys

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import ctxhealth
from ctxhealth_langgraph import ContextHealthSaver

STOCK = {"bolts": 120, "nuts": 45, "washers": 0}


def count_stock(item: str) -> str:
    """Count what is left of an item in the warehouse."""
    return f"{STOCK[item]} left" if item in STOCK else f"We keep only {', '.join(STOCK)}."


model = ChatOpenAI(model=sys.argv[1] if len(sys.argv) > 1 else "gpt-4o-mini").bind_tools([count_stock])


def clerk(state: MessagesState) -> dict:
    return {"messages": [model.invoke(state["messages"])]}


builder = StateGraph(MessagesState)
builder.add_node(clerk).add_node("tools", ToolNode([count_stock]))
builder.add_edge(START, "clerk").add_conditional_edges("clerk", tools_condition).add_edge("tools", "clerk")
graph = builder.compile(checkpointer=ContextHealthSaver())

for question in filter(None, map(str.strip, sys.stdin)):
    state = graph.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": "warehouse"}})
    print(state["messages"][-1].text)
print(ctxhealth.report())
