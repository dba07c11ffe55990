from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent

import ctxhealth
from ctxhealth_langchain import ContextHealthHandler
from integrations.langchain.handler_support import APIS, QUESTION, add, adding, model_for, rows
from loopback import Loopback


@pytest.fixture
def started():
    ctxhealth.start()
    yield
    ctxhealth.stop()


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("handlers", [0, 1])
def test_start_records_each_call_once_on_any_thread_until_stop(started, api, handlers):
    with Loopback(adding) as server, ThreadPoolExecutor() as pool:
        agent = create_agent(model_for(server, api), [add])
        pool.submit(agent.invoke, QUESTION, {"callbacks": [ContextHealthHandler()] * handlers}).result()
        ctxhealth.stop()
        agent.invoke(QUESTION)
    assert rows("SELECT framework, steps, tool_calls FROM sessions") == [("langchain", 2, 1)]


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_an_async_stream_is_recorded_once(started, anyio_backend):
    with Loopback(adding) as server:
        async for _ in create_agent(model_for(server), [add]).astream(QUESTION, stream_mode="messages"):
            pass
    assert rows("SELECT framework, steps FROM sessions") == [("langchain", 2)]


def test_a_run_begun_by_hand_continues_in_an_agent_of_another_provider():
    call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1, "b": 2}'}}
    with ctxhealth.Monitor().run("begun") as run:
        run.model_call([{"role": "user", "content": "What is 1 + 2?"}]).returned(
            {"role": "assistant", "tool_calls": [call]}
        )
        run.tool_call("add", {}, call_id="c1").returned(3)
    with Loopback(adding) as server:
        agent = create_agent(model_for(server, "anthropic"), [add])
        final = agent.invoke({"messages": ctxhealth.resume("begun", format="langchain")})
    assert [message.text for message in final["messages"]] == ["What is 1 + 2?", "", "3", "It is 3."]
