import pytest

from ctxhealth import Settings, scan
from ctxhealth.sessions.traces import last_context, session_of_trace
from traces import ClaudeLog


def session(log):
    [trace] = log.traces()
    return session_of_trace(trace, Settings())


def texts(step):
    return [str(message).partition(": ")[2] for message in step.request]


def test_a_reply_over_several_lines_is_one_step_with_all_its_results():
    log = ClaudeLog()
    log.user("Any jam?")
    log.reply("Looking.", id="m", usage={"input_tokens": 3, "cache_read_input_tokens": 100, "output_tokens": 1})
    first = log.call("a", id="m")
    second = log.call("b", id="m", usage={"input_tokens": 3, "cache_read_input_tokens": 100, "output_tokens": 40})
    log.result("b", "jam", parent=second)
    log.result("a", "honey", parent=first)
    log.add("progress")
    log.reply("Yes.")
    one, two = (found := session(log)).steps
    assert (len(one.reply.parts), one.usage.input_tokens, one.usage.output_tokens) == (3, 103, 40)
    assert (texts(two)[2:], one.duration_ms > 0, found.findings) == (["jam", "honey"], True, [])
    assert scan(last_context(log.traces()[0])).findings == []


def test_going_back_leaves_the_abandoned_branch_out():
    log = ClaudeLog()
    log.user("One")
    fork = log.reply("1")
    log.user("Two")
    log.reply("2")
    log.user("Three", parent=fork)
    log.reply("3")
    assert texts((found := session(log)).steps[2]) == ["One", "1", "Three"]
    assert found.findings == []


@pytest.mark.parametrize(("summary", "kinds"), [("We read a file.", ["lost_instruction"]), ("Never push to main.", [])])
def test_compaction_replaces_the_history_and_is_judged(summary, kinds):
    log = ClaudeLog()
    log.user("Never push to main.")
    before = log.reply("Understood.")
    log.user("Count the files.", None, isSidechain=True)
    log.reply("Nine.", isSidechain=True)
    log.add("system", None, subtype="compact_boundary", logicalParentUuid=before)
    log.user(summary, isCompactSummary=True)
    log.reply("Going on.")
    assert texts((found := session(log)).steps[2]) == [summary]
    assert [each.kind for each in found.findings] == kinds


@pytest.mark.parametrize("form", ["preservedSegment", "preservedMessages"])
def test_what_compaction_preserves_follows_the_summary(form):
    log = ClaudeLog()
    log.user("One")
    log.reply("1")
    head, tail = log.user("Two"), log.reply("2")
    kept = {"headUuid": head, "tailUuid": tail} if form == "preservedSegment" else {"uuids": [head, tail]}
    log.add("system", None, subtype="compact_boundary", compactMetadata={form: kept | {"anchorUuid": "summary"}})
    log.user("So far: one.", uuid="summary")
    log.user("Three")
    log.reply("3")
    assert texts(session(log).steps[2]) == ["So far: one.", "Two", "2", "Three"]


def test_an_api_error_is_a_failed_step_and_no_part_of_the_history():
    log = ClaudeLog()
    log.user("One")
    log.reply("API Error: 529", model="<synthetic>", isApiErrorMessage=True)
    log.user("Again")
    log.reply("No response requested.", model="<synthetic>")
    log.user("Two")
    log.reply("2")
    failed, answered = session(log).steps
    assert (failed.error, failed.reply, failed.model) == ("API Error: 529", None, None)
    assert texts(answered) == ["One", "Again", "No response requested.", "Two"]


def test_repeated_entries_count_once_and_a_missing_parent_loses_nothing():
    log = ClaudeLog()
    log.user("One")
    log.reply("1")
    log.entries += log.entries
    log.user("Two", parent="never written")
    log.reply("2")
    assert [*map(texts, session(log).steps)] == [["One"], ["One", "1", "Two"]]


def test_a_model_run_with_a_larger_window_is_not_overflowing():
    log = ClaudeLog()
    log.user("One")
    log.reply("1", model="claude-3-5-haiku-latest", usage={"input_tokens": 400_000, "output_tokens": 1})
    assert ((found := session(log)).steps[0].context_window, found.findings) == (None, [])
