from langchain.agents import create_agent

from ctxhealth_langchain import ContextHealthHandler
from ctxhealth_langgraph import ContextHealthSaver
from integrations.langchain.handler_support import QUESTION, add, adding, model_for, rows
from loopback import Loopback


def test_a_handler_given_only_to_the_model_does_not_double_the_steps():
    with Loopback(adding) as server:
        model = model_for(server, callbacks=[ContextHealthHandler()])
        agent = create_agent(model, [add], checkpointer=ContextHealthSaver())
        agent.invoke(QUESTION, {"configurable": {"thread_id": "t"}})
    assert rows("SELECT session_id, step, from_state FROM steps") == [("t", 0, False), ("t", 1, False)]
    assert rows("SELECT tool, result FROM tool_calls") == [("add", "3")]
