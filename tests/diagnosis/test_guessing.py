import pytest

from ctxhealth import Session
from ctxhealth.diagnosis.guessing import guesses
from ctxhealth.diagnosis.signals import signals
from ctxhealth.sessions.timeline import timeline
from transcripts import assistant, exchange, run, user

CODE = "Let me count them.\n```python\nprint(count_rows(table))\n```"


def said(name, text):
    return {**assistant(text), "name": name}


def ranked(messages, task=None):
    return guesses(timeline(Session.from_messages(messages)), task)


def order(messages, task=None):
    return [guess.moment.step.number for guess in ranked(messages, task)]


def steps_with(kind, messages, task=None):
    read = signals(timeline(Session.from_messages(messages)), task)
    return [moment.step.number for moment, found in read if any(each.kind == kind for each in found)]


def looks(count):
    return [exchange("read_file", {"path": f"notes/{'abcdef'[at]}.txt"}, "Nothing of note.") for at in range(count)]


def test_a_run_without_replies_has_no_guesses():
    assert ranked([user("Hello")]) == []


def test_every_reply_is_ranked_with_a_reason_and_a_share_of_the_probability():
    found = ranked(run(*looks(2), exchange("delete_job", {"job": "export"}, "Done."), [assistant("")]))

    assert sorted(guess.moment.step.number for guess in found) == [0, 1, 2, 3]
    assert all(guess.reasons for guess in found)
    chances = [guess.probability for guess in found]
    assert chances == sorted(chances, reverse=True)
    assert sum(chances) == pytest.approx(1)


def test_of_like_steps_the_earlier_is_likelier():
    assert order(run(*looks(4))) == [0, 1, 2, 3]


def test_a_change_is_likelier_than_the_looks_before_it():
    first, *_ = ranked(run(*looks(5), exchange("delete_job", {"job": "export"}, "Done."), [assistant("All fixed.")]))

    assert first.moment.step.number == 5
    assert first.reasons[0] == "it called delete_job, which may have changed something"


def test_a_failure_counts_until_the_same_tool_succeeds():
    failed = exchange("get_schedule", {"job": "export"}, "Error: permission denied")
    retried = exchange("get_schedule", {"job": "nightly"}, "Runs at midnight.")

    first, *_ = ranked(run(*looks(3), failed, [assistant("The schedule is fine.")]))

    assert first.moment.step.number == 3
    assert "permission denied" in first.reasons[0]
    assert steps_with("fails", run(*looks(3), failed, retried)) == []


def test_a_number_from_nowhere_that_reaches_the_answer_is_blamed_where_it_first_appears():
    invented = exchange("get_queue", {"name": "export"}, "Busy.", thought="The table has 48,200 rows.")

    first, *_ = ranked(run(*looks(3), invented, [assistant("The export is late because of its 48200 rows.")]))

    assert first.moment.step.number == 3
    assert '"48,200"' in first.reasons[0]


@pytest.mark.parametrize(
    ("asked", "result", "task"),
    [
        ("Why are 48200 rows slow?", "Busy.", None),
        ("Why?", "rows: 48200.0", None),
        ("Why?", "Busy.", "Move 48200 rows"),
    ],
    ids=["person", "tool", "task"],
)
def test_a_number_with_a_source_is_not_held_against_the_step_that_repeats_it(asked, result, task):
    messages = run(exchange("get_queue", {}, result), [assistant("The export has 48,200 rows.")], task=asked)

    assert steps_with("originates", messages, task) == []


def test_an_admitted_assumption_is_quoted():
    messages = [
        user("How long does the export take?"),
        said("ana", "We need the timings."),
        said("bo", "The log is in the archive."),
        said("cy", "I will assume the usual load, then."),
    ]

    first, *_ = ranked(messages)

    assert first.moment.step.agent == "cy"
    assert first.reasons[0] == 'it says "assume the usual load"'


def test_the_author_of_failing_code_is_blamed_and_not_the_speaker_that_ran_it():
    messages = [
        user("How many rows are there?"),
        said("ana", "Someone should count the rows."),
        said("bo", CODE),
        said("cy", "exit status 1\nNameError: name 'table' is not defined"),
        said("ana", "Then there are none."),
    ]

    first, *_, last = ranked(messages)

    assert (first.moment.step.agent, last.moment.step.agent) == ("bo", "cy")
    assert "NameError" in first.reasons[0]


def test_a_reviewer_of_code_is_no_executor():
    assert steps_with("executes", [user("Count the rows."), said("bo", CODE), said("cy", "That looks right.")]) == []


def test_a_coordinator_is_known_by_getting_the_floor_back():
    def chat(*names):
        return [user("Plan the move."), *(said(name, "Over to you.") for name in names)]

    assert steps_with("coordinates", chat("ana", "bo", "ana", "cy", "ana", "bo", "ana", "cy")) == [0, 2, 4, 6]
    assert steps_with("coordinates", chat("ana", "bo", "cy", "ana", "bo", "cy")) == []
    assert steps_with("coordinates", chat("ana", "ana", "ana")) == []


def test_only_one_among_several_agents_can_have_written_most():
    short, long = said("ana", "Go on."), said("bo", "The export waits for the backup to finish.")

    assert steps_with("leads", [user("Why?"), short, long]) == [1]
    assert steps_with("leads", [user("Why?"), long, long]) == []


def test_a_secret_is_not_quoted():
    key = "ghp_" + "a81Kq93ZxT27mWc45Lr06VbN38sYd72HfJ19"

    reasons = " ".join(ranked([user("Log in."), assistant(f"I logged in with the token {key} just now.")])[0].reasons)

    assert "first to give" in reasons
    assert key[4:20] not in reasons
