import json
import re

import pytest

from ctxhealth import compress
from long_runs import prose, request, turns
from loopback import Call, Loopback, Reply

lc = pytest.importorskip("langchain_core.messages")
load = pytest.importorskip("langchain_core.load")
pytestmark = pytest.mark.usefixtures("vocabularies")
HISTORY = lc.convert_to_messages(request("openai-chat", turns(3))["messages"])


def test_an_agent_fetches_what_was_cut():
    create_agent = pytest.importorskip("langchain.agents").create_agent
    chat = pytest.importorskip("langchain_openai").ChatOpenAI
    result = compress(HISTORY, max_tokens=900, recall=True)
    assert result.messages[-1] is HISTORY[-1]

    def follow_the_marker(sent):
        ref = re.search("|".join(map(re.escape, result.originals)), sent.text)[0]
        return Reply(calls=[Call("recall_context", {"ref": ref})])

    with Loopback([follow_the_marker, "Found it."]) as server:
        model = chat(model="m", base_url=server.openai_url, api_key="unused")
        create_agent(model, [result.recall_tool]).invoke({"messages": result.messages})
    assert prose(30, 0) not in server.requests[0].text
    assert prose(30, 0) in server.requests[1].tool_results[-1]


@pytest.mark.parametrize("save", [lc.message_to_dict, load.dumpd, lc.BaseMessage.model_dump])
def test_a_saved_history_comes_back_saved_in_the_same_way(save):
    saved = [save(message) for message in HISTORY]
    result = compress(saved, max_tokens=900)
    assert (result.messages[-2:], result.messages != saved) == (saved[-2:], True)
    assert all(
        {"type", "data", "kwargs"} & set(each) == {"type", "data", "kwargs"} & set(saved[0]) for each in result.messages
    )
    assert compress(json.loads(json.dumps(result.messages))).tokens_before == result.tokens_after
