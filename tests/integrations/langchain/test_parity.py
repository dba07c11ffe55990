from dataclasses import replace

from ctxhealth import Session
from langchain_playback import play
from transcripts import assistant, exchange, run, system, user, work


def test_a_run_gives_the_same_findings_from_the_store_as_from_its_file():
    unanswered, _ = exchange("read", {"page": 9}, "never sent")
    messages = [
        system("You look after the nightly jobs."),
        *run(*work(2), [assistant("Which job?"), user("The export.")]),
        *(message for _ in range(6) for message in exchange("query", {"job": "export"}, "3 rows")),
        unanswered,
        *work(1, start=3)[0],
        assistant("It is waiting for a lock."),
    ]
    play(messages, "played")
    stored, saved = Session.load("played"), Session.from_messages(messages)
    assert {each.kind for each in saved.findings} >= {"loop", "broken_tool_pair"}
    assert [replace(each, session_id=None) for each in stored.findings] == saved.findings
    assert (stored.health_score, len(stored.steps)) == (saved.health_score, len(saved.steps))
