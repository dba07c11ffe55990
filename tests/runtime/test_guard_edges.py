"""The guard where the host rewrites, rewinds or repeats its own history."""

import json

import pytest

from ctxhealth import Guard, RunHalted, healing_stats
from ctxhealth.runtime.guarding import review
from runtime.support import rows
from runtime.test_guard import KEY, START, Host, Refusal, acts, look, page
from transcripts import assistant, exchange, system, user


def chat(turns):
    """A person who says the same words again and again, between long pages."""
    said = (m for n in range(turns) for m in (*page(n), assistant(f"Box {n} is read."), user("Next one.")))
    return [*START, *said]


def test_a_restored_task_is_redacted():
    host = Host()
    opening = [START[0], user("Find the deed of the old mill for me. Always sign in with h7Kq2mZp9x first.")]
    first, second = exchange("env", {}, "DB_PASSWORD=h7Kq2mZp9x"), page(2, 1)
    host.play([*opening, *first, *second])
    sent = json.dumps(host.send([START[0], user("Carry on."), *second]))
    assert "Always sign in" in sent
    assert "h7Kq2mZp9x" not in sent


def test_a_secret_is_masked_in_a_message_before_the_one_that_gives_it_away():
    sent = Host().send([*START, user("Try h7Kq2mZp9x there."), *exchange("env", {}, "DB_PASSWORD=h7Kq2mZp9x")])
    assert "h7Kq2mZp9x" not in json.dumps(sent)


def test_a_late_result_takes_the_place_of_its_stand_in():
    host, (call, result) = Host(), page(1, 1)
    host.review([*START, call])
    host.call().failed(Refusal("Overloaded", 529))
    assert host.send([*START, call, result]) == [*START, call, result]


@pytest.mark.parametrize("mend_pairs", [True, False])
def test_a_result_that_the_host_clears_stays_out_with_its_call(mend_pairs):
    host = Host(on_loop=["cut"], mend_pairs=mend_pairs)
    messages = [*START, *look(), *look(), *look(), *page(1, 1)]
    host.play(messages)
    cleared = [each | {"content": "[cleared]"} if each["role"] == "tool" else each for each in messages[:-1]]
    sent = host.send([*cleared, messages[-1]])
    assert [each["role"] for each in sent[2:]] == ["assistant", "tool", "user", "assistant", "tool"]
    assert [action for action, _ in acts()] == ["cut"]


def test_a_host_that_goes_back_gets_its_own_request():
    host, messages = Host(context_window=2_000), chat(30)
    host.play(messages)
    assert host.send(messages[:6]) == messages[:6]


def test_going_back_into_a_loop_that_was_cut_keeps_the_latest_result():
    host, messages = Host(on_loop=["rollback"]), [*START, *look(), *look(), *look(), *page(1, 1)]
    host.play(messages)
    assert host.send(messages[:4]) == messages[:4]


def test_words_said_twice_are_not_lost_when_the_host_trims_the_first():
    host, messages = Host(context_window=2_000, restore_rules=False), chat(30)
    host.play(messages)
    sent = host.send([*START, *messages[-5:]])
    assert [each["content"] for each in sent].count("Next one.") == 2


def test_an_answer_from_another_model_is_no_recovery():
    host, messages = Host(), chat(6)
    host.review(messages)
    host.call().failed(error := Refusal("prompt is too long"))
    assert host.turn.repair(error)
    host.call().failed(error)
    host.send(messages, "Here.", model="gpt-4.1")
    assert acts() == [("retry", False)]


def test_a_call_under_a_guard_without_limits_counts_against_those_of_another():
    host = Host(max_steps=2)
    host.send(START, "Yes.")
    inner = review(Guard(tokenizer="estimate"), host.run, [system("You help."), user("Help.")], {}, agent="helper")
    host.run.model_call(inner.items, agent="helper").returned("Done.")
    with pytest.raises(RunHalted):
        host.send(START)


def test_a_halt_that_the_host_runs_into_again_is_recorded_once():
    host = Host(max_steps=1)
    host.send(START, "Yes.")
    for _ in range(3):
        with pytest.raises(RunHalted):
            host.send([*START, assistant("Yes."), user("And?")])
    assert healing_stats().halts == 1


def test_compression_raises_no_findings_under_a_prompt_that_tells_the_time():
    turns = (m for n in range(20) for m in (*page(n), assistant(f"Read {n}."), user(f"My code is ZK{n}99812.")))
    Host(context_window=2_000).play(
        [*START, *turns], lambda request: [system(f"You run the archive.\nIt is minute {len(request)}."), *request[1:]]
    )
    assert ("compress", None) in acts()
    assert rows("SELECT kind FROM findings WHERE kind <> 'cache_break'") == []


def test_going_back_removes_the_thinking_that_was_bound_to_an_edit():
    def step(n, result):
        call = {"type": "tool_use", "id": f"t{n}", "name": "search", "input": {"for": result}}
        return [
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": f"s{n}"}, call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"t{n}", "content": result}]},
        ]

    results = ["Nothing."] * 3 + ["A map.", f"OPENAI_API_KEY={KEY}", "A deed.", "A seal."]
    messages = [START[1], *(m for n, result in enumerate(results) for m in step(n, result))]
    host = Host("anthropic")
    for at in range(1, len(messages), 2):
        host.send(messages[:at], messages[at], model="claude-opus-5-5")
    sent = json.dumps(host.send(messages[:11], model="claude-opus-5-5"))
    assert "[ctxhealth]" not in sent
    assert [n for n in range(5) if f'"s{n}"' in sent] == [0, 1, 2]
