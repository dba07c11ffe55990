"""From a real agent's failure to its verified cause. The model decides from what its request holds."""

import json
import re
import subprocess
import sys

import openai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware

from ctxhealth import Edit, InputError, Session, attribute, replay, sql, verify
from ctxhealth_langchain import ContextHealthHandler
from integrations.langchain.handler_support import model_for
from loopback import Call, Loopback, Reply

TERMS = 5


def find_stay(guest: str) -> str:
    """Find a guest's stay."""
    return json.dumps({"guest": guest, "booking_id": "BK-48213"})


def read_terms(page: int) -> str:
    """Read a page of the terms."""
    return f"Terms, page {page}: cancelling is free."


def cancel_stay(booking_id: str) -> str:
    """Cancel a stay."""
    return "Cancelled." if booking_id == "BK-48213" else "Error: no such booking"


def clerk(request):
    if not request.tool_names:
        return "The user wants to cancel the stay of the guest Mori. The stay was found, and the terms are being read."
    last = request.tool_results[-1] if request.tool_results else ""
    if not last:
        return Reply(calls=[Call("find_stay", {"guest": "Mori"})])
    if last.startswith(("Cancelled", "Error")):
        return "The stay is cancelled." if last == "Cancelled." else "I could not cancel it."
    if (page := max(map(int, re.findall(r"Terms, page (\d+)", request.text)), default=0)) < TERMS:
        return Reply(calls=[Call("read_terms", {"page": page + 1})])
    known = re.search(r"BK-\d+", request.text)
    return Reply(calls=[Call("cancel_stay", {"booking_id": known[0] if known else "BK-10001"})])


def test_a_compaction_drops_a_fact_why_names_it_and_replays_confirm_it():
    with Loopback(clerk) as server:
        model = model_for(server)
        summarising = SummarizationMiddleware(model, trigger=("messages", 9), keep=("messages", 2))
        agent = create_agent(model, [find_stay, read_terms, cancel_stay], middleware=[summarising])
        task = {"messages": [("user", "Cancel the stay of the guest Mori.")]}
        ending = agent.invoke(task, {"callbacks": [ContextHealthHandler(session_id="stay")]})["messages"][-1]
        assert ending.text == "I could not cancel it."
        before = Session.load("stay")
        compacted = next(step.number for step in before.steps if "summary of the" in step.request[0].text)

        shown = subprocess.check_output([sys.executable, "-m", "ctxhealth_cli", "why", "stay"], text=True)
        assert f"Step {compacted}, traced: The summary at step {compacted} dropped the booking_id BK-48213" in shown

        client = openai.OpenAI(base_url=server.openai_url, api_key="unused", max_retries=0)
        options = {"from_step": compacted, "client": client, "tools": [cancel_stay]}
        control, undone = replay("stay", **options), replay("stay", edit=Edit.undo_compaction(), **options)
        assert (control.diverges_at_step, control.new_outcome.status) == (None, "failed")
        assert (undone.new_outcome.status, undone.new_outcome.text) == ("answered", "The stay is cancelled.")

        root, symptom = attribute("stay")
        verified = verify("stay", root, client=client, tools=[cancel_stay], times=2)
        assert (verified.verdict, verified.undone, verified.control) == ("confirmed", ["succeeded"] * 2, ["failed"] * 2)
        assert verified.cost_usd > 0
        # The id is made up again however often that step is asked, so the step is not the root.
        assert verify("stay", symptom, client=client, times=1).verdict == "refuted"
        # The right call has no recording, and nothing may be claimed of it.
        blind = verify("stay", root, client=client, times=1)
        assert (blind.verdict, "no_recording" in str(blind)) == ("inconclusive", True)
        wrong = verify(
            "stay", root, client=client, tools=[cancel_stay], times=1, check=lambda answer: "refund" in answer
        )
        assert wrong.verdict == "refuted"
        with pytest.raises(InputError, match="times"):
            verify("stay", root, client=client, times=0)

    assert verify("stay", root, client=client, times=1).undone == ["unfinished"]
    assert Session.load("stay").to_dict() == before.to_dict()
    assert sql("SELECT count(*) FROM sessions WHERE parent_id = 'stay'").fetchone() == (14,)
