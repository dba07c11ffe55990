import pytest

from ctxhealth.detectors import contradictions
from transcripts import assistant, calls_of, exchange, found, found_in_calls, system, user, work

KIND = "contradiction"
FIRST, SECOND = "The deposit is $200.", "The deposit is $350."


def talk(*between, first=FIRST, second=SECOND):
    return [user("Help me rent the flat."), assistant(first), user("Go on."), *between, assistant(second)]


def test_an_unexplained_change_is_a_warning_that_quotes_both_statements():
    messages = talk(*work(1)[0], *work(1, 1)[0])
    (finding,) = found(messages, KIND)
    assert (finding.severity, finding.step, finding.message_index) == ("warning", 3, len(messages) - 1)
    assert finding.evidence == f"step 0: {FIRST}\nstep 3: {SECOND}"
    assert "deposit" not in finding.summary + finding.advice


def test_live_calls_give_the_same_finding_as_the_transcript():
    messages = [*talk(*work(1)[0]), user("Thanks."), assistant("You are welcome.")]
    (live,), (saved,) = found_in_calls(calls_of(messages), KIND), found(messages, KIND)
    assert (live.step, live.message_index, live.evidence) == (saved.step, saved.message_index, saved.evidence)


def test_a_history_that_arrives_whole_is_read():
    (finding,) = found_in_calls([([*talk(), user("Thanks.")], assistant("Goodbye."))], KIND)
    assert (finding.step, finding.message_index) == (0, 3)


def test_the_text_beside_a_tool_call_counts():
    messages = [
        user("Help me rent the flat."),
        *exchange("weather", {"city": "Porto"}, "Sunny.", thought=f"One moment. {FIRST} Let me see the forecast."),
        *exchange("maps", {"city": "Porto"}, "Two routes.", thought=f"{SECOND} Next I will find a route."),
    ]
    assert [each.step for each in found(messages, KIND)] == [1]


@pytest.mark.parametrize(
    "between",
    [
        exchange("get_terms", {"flat": 4}, {"deposit": 350}),
        exchange("quote", {}, "Amount: 350.00"),
        exchange("set_deposit", {"months": 2}, "ok"),
        [assistant("Anything else?"), user("The landlord wants a bigger deposit for pets.")],
        [assistant("Anything else?"), user("Are you sure?")],
        [assistant("Anything else?"), user("What about the other flat?")],
        [assistant("I have raised the deposit to cover the dog."), user("Fine.")],
        [assistant("Looking."), user("Observation: deposit=350")],
    ],
)
def test_a_change_that_something_explains_is_an_update(between):
    assert found(talk(*between), KIND) == []


def test_asking_again_explains_nothing():
    assert len(found(talk(assistant("Anything else?"), user("How much was the deposit again?")), KIND)) == 1


@pytest.mark.parametrize(
    "second",
    ["Actually, the deposit is $350.", "I was wrong. The deposit is $350.", "The deposit is now $350."],
)
def test_a_marked_correction_is_an_update_and_replaces_the_claim(second):
    assert found([*talk(second=second), user("Fine."), assistant(SECOND)], KIND) == []


def test_work_on_the_code_explains_a_test_that_passes():
    said = {"first": "The tests fail.", "second": "The tests pass."}
    assert found(talk(*exchange("edit_file", {"path": "a.py"}, "ok"), **said), KIND) == []
    assert len(found(talk(*exchange("weather", {"city": "Porto"}, "Sunny."), **said), KIND)) == 1


def test_repeating_the_later_claim_is_the_same_fault():
    assert len(found([*talk(), user("Fine."), assistant(SECOND)], KIND)) == 1


def test_a_user_may_change_their_mind():
    assert found([user("Always reply in French."), assistant("Oui."), user("Never reply in French.")], KIND) == []


@pytest.mark.parametrize("speaker", [system, user])
def test_two_rules_in_one_message_that_exclude_each_other(speaker):
    (finding,) = found([speaker("Always reply in French. Be kind. Never reply in French."), assistant("Hi.")], KIND)
    assert (finding.severity, finding.message_index) == ("warning", 0)
    assert finding.evidence == "step 0: Always reply in French.\nstep 0: Never reply in French."


def agents(first, second):
    return [user("Plan it."), assistant(first) | {"name": "planner"}, assistant(second) | {"name": "buyer"}]


def test_one_agent_contradicts_another():
    (finding,) = found(agents(FIRST, SECOND), KIND)
    assert finding.agent == "buyer"
    assert "another" in finding.summary


def test_two_agents_may_differ_about_themselves():
    assert found(agents("I have access to the ledger.", "I have no access to the ledger."), KIND) == []


@pytest.mark.parametrize(
    ("result", "reply", "count"),
    [
        ({"status": "cancelled"}, "Your order A17 is confirmed.", 1),
        ({"status": "cancelled"}, "Your order A17 is cancelled.", 0),
        ({"status": "cancelled"}, "Your order B22 is confirmed.", 0),
        ({"refundable": False}, "The order is refundable.", 1),
        ({"total": 84.5}, "The order total is $120.", 1),
        ({"total": 84.5}, "The order total is $84.50.", 0),
        ({"total": 8450}, "The order total is $84.50.", 0),
        ({"total": 84.5, "tax": 5}, "The order total is $89.50 with tax.", 0),
        ("Order A17 has not shipped.", "Order A17 has shipped.", 1),
    ],
)
def test_a_reply_is_held_against_what_a_tool_just_reported(result, reply, count):
    messages = [user("Where is it?"), *exchange("get_order", {"id": "A17"}, result), assistant(reply)]
    assert len(found(messages, KIND)) == count


def test_a_claim_that_left_the_context_is_forgotten():
    messages = talk(*work(1)[0], *work(1, 1)[0])
    calls = calls_of(messages, lambda request, step: request[:1] + request[3:] if step > 2 else request)
    assert found_in_calls(calls, KIND) == []


def test_the_finding_is_cleared_when_the_later_statement_leaves():
    messages = [*talk(), user("Fine."), *work(1)[0], assistant("Done.")]
    calls = calls_of(messages, lambda request, step: request[:3] + request[4:] if step > 2 else request)
    assert [each.cleared_at_step for each in found_in_calls(calls, KIND)] == [3]


def test_secrets_are_masked_in_the_evidence():
    old, new = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6", "ghp_" + "Zx8Cv5Bn2Mq9We6Rt3Yu0Io7Pa4Sd1Fg8Hj5"
    (finding,) = found(talk(first=f"The deploy token is {old}.", second=f"The deploy token is {new}."), KIND)
    assert finding.evidence.count("[secret:") == 2
    assert old not in finding.evidence
    assert new not in finding.evidence


def test_comparisons_per_step_do_not_grow_with_the_run(monkeypatch):
    compared = []
    monkeypatch.setattr(contradictions, "conflict", lambda earlier, later: compared.append(later.statement.sentence))
    said = [f"Parcel P{n} weighs {n} kg." for n in range(400)]
    found([message for text in said for message in (user("Next."), assistant(text))], KIND)
    assert compared.count(said[399]) == compared.count(said[40]) > 0
