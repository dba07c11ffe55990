import random
import string

import pytest

from ctxhealth import ContextScanner
from transcripts import assistant, calls_of, exchange, found, found_in_calls, run, system, user, work


def key(seed=0):
    return "gh" + "p_" + "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=36))


@pytest.mark.parametrize(
    ("messages", "at", "place"),
    [
        ([system(f"Use {key()}."), *run(*work(1))], 0, "the system prompt"),
        (run(*work(1), task=f"Use {key()}."), 0, "a user message"),
        (run(exchange("login", {"with": key()}, "ok")), 1, "arguments"),
        (run(exchange("env", {}, {"out": f"A=1\nB={key()}\n"})), 2, "a tool result"),
        (run([assistant(f"It is {key()}.")]), 1, "a reply"),
    ],
)
def test_a_credential_anywhere_is_a_warning_that_does_not_hold_it(messages, at, place):
    [finding] = found(messages, "secret")
    assert (finding.severity, finding.step, finding.message_index) == ("warning", 0, at)
    assert place in finding.summary
    assert "github_token" in finding.evidence
    assert key()[4:12] not in f"{finding} {finding!r} {finding.to_dict()}"


def test_one_episode_for_each_value_and_one_finding_for_each_message():
    messages = run(
        exchange("env", {}, f"{key(1)} {key(2)}"),
        exchange("login", {"with": key(2)}, f"Signed in with {key(1)}"),
        exchange("env", {}, f"{key(1)} {key(3)}"),
    )
    assert [(each.step, each.summary.split(" (")[0]) for each in found(messages, "secret")] == [
        (0, "2 credentials"),
        (2, "1 credential"),
    ]


@pytest.mark.parametrize("text", ["password=hunter2", "sk-" + "x" * 48, "postgres://app:changeme@db/app"])
def test_a_placeholder_or_guessable_value_is_info(text):
    assert [each.severity for each in found(run(exchange("read", {}, text)), "secret")] == ["info"]


def test_our_own_placeholders_and_personal_data_raise_nothing():
    text = ContextScanner().redact(f"token={key()} password=Vq7!mzp2Lk") + " kim@acme.org"
    assert found(run(exchange("read", {}, text)), "secret") == []


def test_an_inherited_history_is_reported():
    history = run(exchange("env", {}, key()), *work(2))
    assert [each.message_index for each in found_in_calls([(history, assistant("Done."))], "secret")] == [2]


def test_it_is_cleared_when_the_last_copy_leaves():
    def trim(request, step):
        return request if step < 3 else request[:1] + request[3 if step == 3 else 5 :]

    messages = run(exchange("env", {}, key()), exchange("cat", {}, f"A={key()}"), *work(3), [user("Go on.")])
    [finding] = found_in_calls(calls_of(messages, trim), "secret")
    assert finding.cleared_at_step == 4
