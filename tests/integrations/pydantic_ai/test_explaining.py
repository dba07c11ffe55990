"""From a structured output that went wrong to its verified cause. The model decides from what its request holds."""

import re

import openai
from pydantic import BaseModel
from pydantic_ai.capabilities import ProcessHistory

from ctxhealth import attribute, verify
from ctxhealth_pydantic_ai import ContextHealthCapability
from integrations.pydantic_ai.agent_support import agent_for, only_session
from loopback import Call, Loopback, Reply


class Result(BaseModel):
    cancelled: bool


def find_stay() -> str:
    """Find the guest's stay."""
    return '{"booking_id": "BK-48213"}'


def read_terms() -> str:
    """Read the terms."""
    return "Leaving is free."


def cancel_stay(booking_id: str) -> str:
    """Cancel a stay."""
    return "Done." if booking_id == "BK-48213" else "Error: no such booking"


def clerk(request):
    last = request.tool_results[-1] if request.tool_results else ""
    if last.startswith(("Done", "Error")):
        return Reply(calls=[Call("final_result", {"cancelled": last == "Done."})])
    if last != read_terms():
        return Reply(calls=[Call("read_terms" if last else "find_stay")])
    known = re.search(r"BK-\d+", request.text)
    return Reply(calls=[Call("cancel_stay", {"booking_id": known[0] if known else "BK-10001"})])


def test_a_history_processor_that_drops_an_id_is_named_and_confirmed():
    trimming = ProcessHistory(lambda history: [history[0], *history[1:][-2:]])
    with Loopback(clerk) as server:
        tools, capabilities = [find_stay, read_terms, cancel_stay], [trimming, ContextHealthCapability()]
        agent = agent_for(server, output_type=Result, tools=tools, capabilities=capabilities)
        assert not agent.run_sync("Cancel my stay.").output.cancelled
        session, client = only_session(), openai.OpenAI(base_url=server.openai_url, api_key="unused")
        cause = attribute(session)[0]
        result = verify(session, cause, client=client, tools=[cancel_stay], times=1, check=lambda out: "true" in out)
    assert (cause.kind, cause.step, result.verdict) == ("lost_fact", 2, "confirmed")
