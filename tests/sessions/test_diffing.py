import json

import pytest

from ctxhealth import InputError, context_diff
from ctxhealth.formats.conversation import encode, read
from transcripts import assistant, run, system, user, work

PROMPT = "You look after the nightly jobs.\n\nNever restart the database."
BEFORE = [system(PROMPT), *run(*work(4))]


def kinds(diff):
    return [each.kind for each in diff.findings if each.severity > "info"]


@pytest.mark.parametrize("cut", [0, 1, 2, 3, 4, len(BEFORE)])
def test_growth_is_no_drift(cut):
    diff = context_diff(BEFORE[:cut], BEFORE)
    assert (diff.drift_score, diff.removed, diff.changed, diff.findings) == (0, [], [], [])
    assert [each.after_index for each in diff.added] == list(range(cut, len(BEFORE)))
    assert (diff.token_change > 0) == (cut < len(BEFORE))


def test_the_same_context_in_another_format_is_unchanged():
    diff = context_diff(BEFORE, encode(read(BEFORE).messages, "anthropic"))
    assert (diff.drift_score, diff.added, diff.removed, diff.changed) == (0, [], [], [])


def test_an_edited_prompt_is_a_change_that_loses_a_rule():
    diff = context_diff(BEFORE, [system(PROMPT.partition("\n")[0]), *BEFORE[1:]])
    [changed] = diff.changed
    assert (changed.before.text, changed.after_index, diff.added, diff.removed) == (PROMPT, 0, [], [])
    assert kinds(diff) == ["lost_instruction"]
    assert "critical lost_instruction" in diff.summary


def test_a_cleared_result_is_a_change_and_a_dropped_call_a_broken_pair():
    cleared = context_diff(BEFORE, [*BEFORE[:3], BEFORE[3] | {"content": "[cleared]"}, *BEFORE[4:]])
    assert ([each.before_index for each in cleared.changed], kinds(cleared)) == ([3], [])
    dropped = context_diff(BEFORE, [*BEFORE[:2], *BEFORE[3:]])
    assert ([each.before_index for each in dropped.removed], kinds(dropped)) == ([2], ["broken_tool_pair"])


def test_drift_rises_with_the_harm():
    afters = [
        [*BEFORE[:2], *BEFORE[4:]],
        [*BEFORE[:2], *BEFORE[-2:]],
        [BEFORE[0], *BEFORE[-2:]],
        [system("Write limericks."), user("One about a cat, please."), assistant("There once was a cat.")],
    ]
    scores = [context_diff(BEFORE, after).drift_score for after in afters]
    assert 0 < scores[0] < scores[1] < 30 < scores[2] < 90 < scores[3] <= context_diff(BEFORE, []).drift_score == 100


def test_a_fault_that_was_there_before_is_not_the_changes():
    broken = [*BEFORE[:2], *BEFORE[3:]]
    assert not context_diff(broken, [*broken, assistant("Done.")]).findings


def test_it_prints_and_serialises():
    diff = context_diff(BEFORE, [*BEFORE[:2], *BEFORE[4:], assistant("Done.")])
    assert '- [2] assistant: read({"page": 0})' in str(diff)
    assert json.loads(json.dumps(diff.to_dict()))["added"][0]["after"]["role"] == "assistant"


def test_an_error_says_which_side():
    with pytest.raises(InputError, match=r"after: messages\[0\]"):
        context_diff(BEFORE, [7])


def test_a_summary_in_place_of_everything_is_audited():
    after = [BEFORE[0], user("Summary of the conversation: it was too long to summarize.")]
    assert {"lost_instruction", "bad_summary"} <= set(kinds(context_diff(BEFORE, after)))
