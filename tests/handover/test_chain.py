import json
import subprocess
import sys

import ctxhealth

# Each link is given the package as its model would be, then what is new, and hands over.
LINK = """
import json, sys
from ctxhealth import ContextManager

manager = ContextManager(session_id=sys.argv[1], tokenizer="estimate")
if manager.received:
    manager.add_messages(manager.received.to_messages())
manager.add_messages(json.loads(sys.argv[2]))
old, new = manager.handover_to_new_session(max_tokens=600)
print(json.dumps([old, new, str(manager.received)]))
"""
LASTING = [
    "Never push to main.",
    "Don't email the customer before I approve the draft.",
    "Keep every reply under 200 words.",
    "Decision: the service is written in Go.",
]
FIRST, SECOND = "We decided to use MySQL for the database.", "Actually, let's use PostgreSQL for the database instead."
MOVED, DAY = "Let's release on Friday.", "Change of plan: let's release on Monday instead."
LATE = "Never log card numbers."


def test_ten_handovers_each_in_a_new_process():
    said = {0: [*LASTING, FIRST, MOVED], 2: [SECOND], 5: [DAY, LATE]}
    ended = {2: FIRST, 5: MOVED}
    session_id, packages, live, gone = "first", [], [], []
    for link in range(10):
        messages = [{"role": "user", "content": text} for text in said.get(link, ())]
        if link == 0:
            messages.append({"role": "tool", "tool_call_id": "1", "content": '{"ticket_id": "T-48213"}'})
        if link == 7:
            messages.append({"role": "user", "content": packages[0]})
        command = [sys.executable, "-c", LINK, session_id, json.dumps(messages)]
        old, new, package = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        assert old == session_id
        gone += [ended[link]] if link in ended else []
        live = [text for text in (*live, *said.get(link, ())) if text not in gone]
        assert [text for text in (*live, "T-48213") if text not in package] == []
        assert [text for text in gone if text in package] == []
        if link not in said:
            assert package == packages[-1]
        session_id = new
        packages.append(package)

    assert "MySQL" not in packages[-1]
    assert "Friday" not in packages[-1]
    assert ctxhealth.sql("SELECT root_id, depth FROM lineage").fetchall() == [("first", n) for n in range(1, 11)]
    sources = ctxhealth.sql(
        "SELECT source_session_id, source_index FROM atoms WHERE session_id = ? AND text = ?", [session_id, LASTING[1]]
    )
    assert sources.fetchall() == [("first", 1)]


def test_a_full_package_does_not_grow_along_a_chain():
    manager = ctxhealth.ContextManager(tokenizer="estimate", autosave=False)
    manager.add_messages([{"role": "user", "content": text} for text in LASTING])
    for number in range(60):
        manager.add_message(json.dumps({"order_id": f"A-{1000 + number}", "state": "late"}), role="tool")
    sizes = []
    for _ in range(10):
        manager.handover_to_new_session(max_tokens=300)
        manager.add_messages(manager.received.to_messages())
        sizes.append(manager.received.tokens)
        assert all(text in str(manager.received) for text in LASTING)
    assert 250 < sizes[0] <= 300
    assert sizes == sorted(sizes, reverse=True)
