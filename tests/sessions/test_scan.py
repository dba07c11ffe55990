import copy
import json

import pytest

from ctxhealth import InputError, ModelSpec, Session, Settings, Severity, scan
from ctxhealth.formats.conversation import encode, read
from transcripts import assistant, calls_of, exchange, run, system, user, work


def stuck(count):
    return run(*(exchange("query", {}, "3 rows") for _ in range(count)))


def test_a_healthy_run():
    result = scan(run(*work(5), [assistant("Done.")]))
    assert (result.health_score, result.is_poisoned, result.findings, result.breakdown) == (100, False, [], [])
    assert result.recommendation == "Nothing to do."
    assert (result.message_count, result.step_count) == (12, 6)


def test_nothing_observed_is_not_healthy():
    assert scan([]).health_score is None
    assert Session.from_calls([]).health_score is None
    assert "Nothing was observed" in str(scan([]))


def test_an_episode_counts_once_at_its_worst():
    assert (scan(stuck(3)).health_score, scan(stuck(3)).is_poisoned) == (90, False)
    result = scan(stuck(9))
    assert (result.health_score, result.is_poisoned) == (60, True)
    assert [(each.kind, each.points) for each in result.breakdown] == [("loop", 40)]
    assert result.recommendation == result.findings[-1].advice


def test_the_deductions_add_up_to_the_score_even_at_zero():
    orphans = [[exchange("read", {"page": n}, "text")[1], assistant(f"Read {n}.")] for n in range(4)]
    result = scan(run(*orphans))
    assert (result.health_score, [each.points for each in result.breakdown]) == (0, [40, 40, 20, 0])


def test_a_fault_that_left_the_context_no_longer_poisons_it():
    messages = [*stuck(6), *work(1)[0], assistant("Done.")]
    session = Session.from_calls(calls_of(messages, lambda sent, step: sent if step < 7 else [sent[0], *sent[-2:]]))
    assert (session.health_score, session.is_poisoned) == (80, False)
    assert "has left the context" in session.recommendation


def test_severity_is_its_name_and_is_ordered():
    assert Severity.WARNING == "warning" == str(Severity.WARNING)
    assert sorted([Severity.CRITICAL, Severity.INFO, Severity.WARNING]) == ["info", "warning", "critical"]
    assert Severity.CRITICAL > "warning"


@pytest.mark.parametrize("format", ["openai-chat", "anthropic", "openai-responses"])
def test_every_format_gives_the_same_finding_indexed_in_the_list_as_given(format):
    body = encode(read([system("Be brief."), *stuck(3)]).messages, format)
    items = body.get("messages") or body["input"]
    [finding] = scan(body).findings
    assert (finding.kind, finding.step) == ("loop", 2)
    assert finding.message_index == len(items) - 2
    assert "query" in json.dumps(items[finding.message_index])


def test_the_input_is_left_alone_and_the_result_is_json():
    messages = stuck(4)
    before = copy.deepcopy(messages)
    assert json.loads(json.dumps(scan(messages).to_dict()))["findings"][0]["severity"] == "warning"
    assert json.loads(json.dumps(Session.from_messages(messages).to_dict()))["steps"][3]["step"] == 3
    assert messages == before


def test_each_assistant_message_is_a_step_and_its_name_the_agent():
    steps = Session.from_messages([user("Plan."), assistant("A.") | {"name": "planner"}, assistant("B.")]).steps
    assert [(step.number, step.agent, len(step.request), step.reply.text) for step in steps] == [
        (0, "planner", 1, "A."),
        (1, None, 2, "B."),
    ]


def test_whole_responses_bring_their_usage_and_cost():
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 0}
    response = {"model": "house-model", "choices": [{"message": assistant("Hi.")}], "usage": usage}
    settings = Settings(models={"house-model": ModelSpec(input_price=2, output_price=3, context_window=8_000)})
    [step] = Session.from_calls([([user("Hi.")], response)], settings=settings).steps
    assert (step.usage.input_tokens, step.cost_usd, step.context_window) == (1_000_000, 2.0, 8_000)


@pytest.mark.parametrize(
    ("call", "place"),
    [
        (lambda: scan([user("Hi."), {"content": "no role"}]), r"messages\[1\]"),
        (lambda: scan("Hi."), "expected a list of messages"),
        (lambda: scan([user("Hi.")], settings={}), "settings"),
        (lambda: scan([user("Hi.")], tokenizer="nonesuch"), "tokenizer"),
        (lambda: Session.from_calls([([user("Hi.")], "Yes."), [user("Hi.")]]), r"calls\[1\]"),
        (lambda: Session.from_calls([([7], "Yes.")]), r"calls\[0\]: messages\[0\]"),
        (lambda: Settings(loop_repeats=1), "loop_repeats"),
        (lambda: Settings(polling_tools="status"), "polling_tools"),
        (lambda: ModelSpec(input_price=1), "output_price"),
    ],
)
def test_bad_input_names_its_place(call, place):
    with pytest.raises(InputError, match=place):
        call()
