import os
import subprocess
import sys
from pathlib import Path

import ctxhealth
from loopback import Call, Loopback, Reply

EXAMPLE = Path(__file__).parents[3] / "examples" / "handover.py"


def run(server, *arguments):
    env = os.environ | {"OPENAI_BASE_URL": server.openai_url, "OPENAI_API_KEY": "unused"}
    done = subprocess.run([sys.executable, EXAMPLE, *arguments], env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_conversation_begins_in_langchain_and_ends_in_pydantic_ai(vocabularies):
    with Loopback([Reply(calls=[Call("find_trains", {"city": "Lyon"})]), "There is one.", "Noted.", "Fine."]) as server:
        new_id = run(server, "plan", "gpt-4o").split()[-1]
    booking = Call("book_seat", {"train_id": "TGV-6611", "day": "Monday"})
    with Loopback([Reply(calls=[booking]), "It is booked."]) as server:
        printed = run(server, "book", "gpt-4o", new_id)

    sent = str(server.requests[0].body["messages"])
    for kept in ("Never book a seat that faces backwards", "under 120 euros", "on Monday", "TGV-6611"):
        assert kept in sent
    assert "Friday" not in sent
    assert "then dropped: none" in printed
    assert "then contradicted: none" in printed
    chain = ctxhealth.sql(
        "SELECT old.framework, new.framework, context_checked FROM lineage l "
        "JOIN sessions old ON old.session_id = l.parent_id JOIN sessions new ON new.session_id = l.session_id"
    )
    assert chain.fetchall() == [("langchain", "pydantic-ai", True)]
