import pytest

import ctxhealth
from ctxhealth import ContextManager

RULES = ["Never push to main.", "Keep the budget under $500.", "Never delete a file without asking me."]
DECISION = "We decided to use PostgreSQL for the database."


def user(text):
    return {"role": "user", "content": text}


def handed_over(*said, **options):
    made = ContextManager(tokenizer="estimate", session_id="old")
    made.add_messages([user(text) for text in said])
    made.handover_to_new_session(session_id="new", **options)
    return made


def told(losses):
    return {(loss.atom.text, loss.reason) for loss in losses if not loss.atom.is_data}


def assert_sql_agrees(ledger):
    rows = ctxhealth.sql("SELECT parent_id, outcome, reason, text, evidence FROM losses WHERE session_id = 'new'")
    losses = [*ledger.left_out, *ledger.dropped, *ledger.contradicted]
    assert sorted(rows.fetchall()) == sorted(("old", x.outcome, x.reason, x.atom.text, x.evidence) for x in losses)


def test_what_we_left_out_is_told_apart_from_what_they_lost():
    made = handed_over(*RULES, "We decided to use MySQL.", "Actually, let's use PostgreSQL instead of MySQL.")
    assert "not been checked" in str(made.losses())
    made.add_message("Actually, you can push to main now.")
    ledger = made.losses(context=[user("Actually, let's use PostgreSQL instead of MySQL. Keep the budget below $500.")])
    assert told(ledger.left_out) == {("We decided to use MySQL.", "superseded")}
    assert told(ledger.dropped) == {(RULES[2], "not_in_context")}
    assert told(ledger.contradicted) == {(RULES[0], "superseded")}
    assert ledger.contradicted[0].evidence == "Actually, you can push to main now."
    assert ContextManager(session_id="new").losses() == ledger
    assert_sql_agrees(ledger)


def test_a_rule_that_did_not_fit_is_listed_and_comes_back_when_there_is_room():
    rules = [f"Never delete the table t_{number} from the warehouse." for number in range(12)]
    made = handed_over(*rules, max_tokens=100)
    missing = {atom.text for atom in made.received.missing_constraints}
    assert missing
    assert told(made.losses().left_out) == {(text, "budget") for text in missing}
    assert ctxhealth.sql("SELECT missing_constraints FROM lineage").fetchall() == [(len(missing),)]
    elsewhere = ContextManager(session_id="new", tokenizer="estimate")
    assert "WARNING" in str(elsewhere.received)
    assert all(rule in str(elsewhere.build_handover_package(max_tokens=2000)) for rule in rules)


def test_a_loss_is_withdrawn_when_the_context_has_it_again():
    made = handed_over(*RULES)
    assert len(told(made.losses(context=[user("Go on.")]).dropped)) == 3
    made.drop(next(atom for atom in made.atoms if atom.text == RULES[0]))
    ledger = made.losses(context=made.received.to_messages())
    assert told(ledger.dropped) == {(RULES[0], "dropped")}
    assert_sql_agrees(ledger)


def test_a_rule_that_only_a_tool_repeats_is_dropped():
    context = [{"role": "tool", "tool_call_id": "1", "content": RULES[0]}]
    assert told(handed_over(RULES[0]).losses(context=context).dropped) == {(RULES[0], "not_in_context")}


@pytest.mark.parametrize(("sent", "reason"), [(True, "not_in_context"), (False, "never_sent")])
def test_a_recording_shows_whether_the_package_was_ever_sent(sent, reason):
    package = handed_over(RULES[0]).received
    with ctxhealth.Monitor().run("new") as run:
        for request in ([*package.to_messages() * sent, user("Hello")], [user("Go on.")]):
            run.model_call(request, {"model": "m"}).returned({"role": "assistant", "content": "Fine."})
    assert told(ContextManager.from_session("new").losses().dropped) == {(RULES[0], reason)}


@pytest.mark.parametrize(
    ("reply", "against"),
    [
        ("I'll push to main now.", RULES[0]),
        ("Okay, I am going to raise the budget to $900.", RULES[1]),
        ("I have decided to use MySQL for the database instead.", DECISION),
        ("I won't push to main.", None),
        ("I will not push to main.", None),
        ("I'll push to a feature branch.", None),
        ("I'll open a pull request against main.", None),
        ("Should I use MySQL instead?", None),
        ("I'll keep the budget under $500.", None),
        ("Let me check the budget.", None),
        ("I'll use PostgreSQL for the database.", None),
        ("I'll delete the file.", None),
    ],
)
def test_a_model_that_goes_against_a_rule_is_noted_and_the_rule_stands(reply, against):
    made = handed_over(*RULES, DECISION)
    made.add_message(reply, role="assistant")
    assert told(made.losses().contradicted) == ({(against, "said_otherwise")} if against else set())
    assert all(text in str(made.build_handover_package()) for text in (*RULES, DECISION))


def test_what_ended_is_accounted_for_once():
    made = handed_over("We decided to use MySQL.", "Actually, let's use PostgreSQL instead of MySQL.")
    assert made.losses().left_out
    made.handover_to_new_session()
    assert not made.losses().left_out


def test_the_views_exist_before_any_handover():
    for view in ("atoms", "lineage", "losses"):
        assert ctxhealth.sql(f"FROM {view}").fetchall() == []


def test_evidence_hides_a_secret_that_only_the_earlier_session_gave_away():
    made = handed_over(RULES[0], "The password is: Zq81mmTr4x")
    made.add_message("I'll push to main with Zq81mmTr4x.", role="assistant")
    [loss] = made.losses().contradicted
    assert loss.evidence.startswith("I'll push to main with [secret:")


def test_a_user_contradicts_a_pinned_rule_but_not_the_operators():
    made = ContextManager(tokenizer="estimate", autosave=False)
    made.add_message("Never delete the archive.", role="system")
    made.pin(made.add_message(RULES[0])[0])
    made.handover_to_new_session()
    made.add_message("Actually, you can delete the archive now. Actually, you can push to main now.")
    assert told(made.losses().contradicted) == {(RULES[0], "said_otherwise")}
