from datetime import UTC, datetime, timedelta

import pytest

from ctxhealth import Settings, Step
from ctxhealth.formats.conversation import read
from ctxhealth.sessions.analyzer import Analyzer
from transcripts import assistant, calls_of, exchange, found, found_in_calls, parallel, run, user, work


def same(count, result="3 rows"):
    return [exchange("query", {"table": "exports"}, result, thought=f"Attempt {n}.") for n in range(count)]


def test_five_equal_calls_are_one_episode_naming_tool_first_step_and_tokens():
    [loop] = found(run(*work(2), *same(5)))
    assert (loop.kind, loop.severity, loop.step, loop.message_index) == ("loop", "warning", 4, 9)
    assert "query" in loop.summary
    assert "since step 2" in loop.summary
    assert "tokens" in loop.summary
    assert "3 rows" in loop.evidence


def test_twice_is_no_loop():
    assert not found(run(*same(2)))


def test_a_loop_that_goes_on_is_raised_again_as_critical():
    first, second = found(run(*same(20)))
    assert (first.severity, second.severity, second.step) == ("warning", "critical", 5)
    assert first.episode == second.episode


def test_the_same_loop_after_real_work_is_a_new_episode():
    first, second = found(run(*same(3), *work(6), *same(3)))
    assert first.episode != second.episode


@pytest.mark.parametrize("length", [2, 3, 4, 5])
def test_cycles(length):
    rounds = [exchange(f"tool_{n}", {}, f"result {n}") for _ in range(3) for n in range(length)]
    [loop] = found(run(*rounds))
    assert (loop.kind, loop.step) == ("loop", 3 * length - 1)
    assert f"cycle of {length}" in loop.summary


def test_read_failed_edit_failed_test_three_times():
    def attempt():
        yield exchange("read", {"path": "a.py"}, "x = 1")
        yield exchange("edit", {"path": "a.py", "old": "y"}, "Error: text not found")
        yield exchange("test", {}, "1 failed")

    assert [each.kind for each in found(run(*attempt(), *attempt(), *attempt()))] == ["loop"]


@pytest.mark.parametrize(
    "template",
    [
        '{{"rows": 3, "at": "2026-03-01T10:15:0{n}Z"}}',
        "3 rows in 0.{n}2s",
        '{{"rows": 3, "request_id": "f{n}a9-77c{n}"}}',
        '{{"rows": 3, "elapsed_ms": 1{n}}}',
        "[10:15:0{n}] 3 rows",
    ],
)
def test_timestamps_durations_and_request_ids_do_not_make_a_result_new(template):
    assert found(run(*(exchange("query", {}, template.format(n=n)) for n in range(3))), "loop")


def test_argument_order_and_the_order_of_parallel_calls_do_not_matter():
    a, b, other = ("get", {"x": 1, "y": 2}, "A"), ("get", {"y": 2, "x": 1}, "A"), ("list", {}, "B")
    assert found(run(parallel(a, other), parallel(other, b), parallel(a, other)), "loop")


def test_rising_progress_is_no_loop():
    assert not found(run(*(exchange("status", {"job": 7}, {"progress": 5 * n}) for n in range(20))))


def test_adjacent_pages_are_no_loop_even_when_they_read_the_same():
    assert not found(run(*(exchange("read", {"path": "zeros.bin", "offset": 100 * n}, "0" * 100) for n in range(9))))


def test_the_same_test_command_after_each_of_six_edits_is_no_loop():
    def fix(name):
        yield exchange("search", {"name": name}, f"src/{name}.py")
        yield exchange("move", {"path": f"src/{name}.py"}, "ok")
        yield exchange("edit", {"path": f"lib/{name}.py"}, "ok")
        yield exchange("test", {}, "12 passed")

    assert not found(run(*(step for name in "abcdef" for step in fix(name))))


def test_different_screenshots_are_different_results():
    def shot(n):
        call, result = exchange("screenshot", {}, "")
        return [call, result | {"content": [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{n}"}}]}]

    assert not found(run(*map(shot, ["AAAA", "BBBB", "CCCC"])))
    assert found(run(*map(shot, ["AAAA"] * 3)), "loop")


def timed(messages, pause):
    analyzer, clock = Analyzer(Settings()), datetime(2026, 3, 1, tzinfo=UTC)
    for number, (request, reply) in enumerate(calls_of([*messages, assistant("Done.")])):
        step = Step(number=number, request=read(request).messages, started_at=clock + timedelta(seconds=number * pause))
        analyzer.request(step)
        fields = {"number": number, "request": step.request, "started_at": step.started_at}
        analyzer.reply(Step(**fields, reply=read([reply]).messages[0], duration_ms=100))
    return [notice for notice in analyzer.take_notices() if notice.kind == "loop"]


@pytest.mark.parametrize("result", ["still running", "nothing new"])
def test_polling_minutes_apart_is_no_loop(result):
    assert not timed(run(*same(30, result)), pause=300)


def test_polling_without_a_pause_becomes_a_loop_in_the_end():
    assert not timed(run(*same(4, "still running")), pause=0.2)
    assert timed(run(*same(30, "still running")), pause=0.2)


def test_waiting_does_not_excuse_a_failure():
    assert timed(run(*same(3, "Error: no such table")), pause=300)


def test_users_can_name_polling_tools_and_set_the_threshold():
    assert not found(run(*same(30)), settings=Settings(polling_tools=["query"]))
    assert found(run(*same(2)), "loop", settings=Settings(loop_repeats=2))


def test_an_agent_that_writes_its_actions_as_text():
    turn = [assistant("Action: search\nAction Input: export"), user("Observation: nothing")]
    assert found(run(turn, turn, turn), "loop")


def test_reading_again_what_was_summarised_away_is_not_the_agents_loop():
    task, calls = user("Review the settings file."), []
    for n in range(4):
        summary = [user(f"Summary of the conversation so far: part {n} of the review is done.")] * bool(n)
        call, result = exchange("read", {"path": "settings.ini"}, "debug = true")
        note, noted = exchange("note", {}, "ok")
        calls += [([task, *summary], call), ([task, *summary, call, result], note)]
    assert not found_in_calls([*calls, ([task, *summary, call, result, note, noted], assistant("Done."))], "loop")


def test_a_loop_under_a_sliding_window_is_still_found():
    calls = calls_of(run(*work(3), *same(4)), lambda request, _: [request[0], *request[1:][-4:]])
    assert found_in_calls(calls, "loop")


def test_a_loop_is_cleared_when_it_is_cut_out():
    messages = run(*same(6), *work(2), [assistant("Done.")])
    calls = calls_of(messages, lambda request, step: request if step < 7 else [request[0], *request[13:]])
    assert [each.cleared_at_step for each in found_in_calls(calls, "loop")] == [7, 7]


def test_the_same_answer_to_different_requests_is_no_loop_but_to_the_same_nudge_it_is():
    def turns(said):
        return run(*([*exchange("verdict", {"spam": False}, "ok"), user(said.format(n=n))] for n in range(7)))

    assert not found(turns("Is message {n} spam?"))
    assert found(turns("Continue."), "loop")


def test_retries_that_only_reword_a_fruitless_search():
    queries = ["nightly export late cause", "cause nightly export late", "nightly exports late cause"]
    [loop] = found(run(*(exchange("search", {"query": query}, "No results.") for query in queries)))
    assert "nearly the same input" in loop.summary


def test_different_searches_may_all_find_nothing():
    queries = ["export lock", "cron schedule", "disk quota", "replica lag"]
    assert not found(run(*(exchange("search", {"index": "runbooks", "query": query}, "[]") for query in queries)))


def test_one_letter_to_many_people_is_a_batch():
    letter = "The export will be late tonight, and we are sorry for the trouble that this causes."
    assert not found(run(*(exchange("send", {"text": f"Dear {name}, {letter}"}, "Sent.") for name in "ABCDEF")))


FILE = "".join(f"setting_{n} = {n * n}\n" for n in range(40))


def looks(between):
    return run(*(step for n in range(3) for step in (exchange("read_file", {"path": "a.ini"}, FILE), *between(n))))


def test_reading_again_what_is_in_view():
    [loop] = found(looks(lambda n: work(n + 1, start=10 * n)))
    assert (loop.step, "still in view" in loop.summary) == (5, True)


def test_looking_again_after_a_change_is_a_check():
    assert not found(looks(lambda n: [exchange("shell", {"command": f"touch lock{n}"}, "")]))


def test_written_actions_repeat_however_the_thoughts_are_worded():
    def turn(thought, result):
        return [assistant(f"{thought}\n```bash\ncat status\n```"), user(f"<output>{result}</output>")]

    thoughts = ["Let me look.", "Perhaps it has changed.", "One more try."]
    assert found(run(*(turn(thought, "closed") for thought in thoughts)), "loop")
    assert not found(run(*(turn(thought, f"{n}0% done") for n, thought in enumerate(thoughts))))


def test_the_same_long_reply_whatever_the_user_says():
    def chat(reply):
        return run(*([assistant(reply), user(said)] for said in ("Why?", "Please try.", "Are you there?")))

    assert found(chat("I am sorry, but I cannot find that export anywhere in the system."), "loop")
    assert not found(chat("Noted."))


def test_a_reply_that_stutters():
    assert found(run([assistant("I will now check the export again. " * 12)]), "loop")


def test_scrolling_on_is_no_loop_but_sending_the_same_mail_is():
    assert not found(run(*(exchange("scroll", {"to": "down"}, "ok") for _ in range(8))))
    assert found(run(*(exchange("send_mail", {"to": "ops"}, {"id": f"m{n}"}) for n in range(3))), "loop")


def test_a_secret_is_masked_in_evidence_where_nothing_marks_it():
    password = "Tr0ub4" + "dor3xQz"
    tries = [exchange("shell", {"command": f"./login admin {password}"}, "denied") for _ in range(3)]
    [loop] = found(run(exchange("env", {}, f"DB_PASSWORD={password}"), *tries), "loop")
    assert "admin [secret:" in loop.evidence
