import json

import anthropic
import openai
import pytest

from ctxhealth import ContextManager
from loopback import Failure, Loopback

RULE = "Älä koskaan poista asiakkaan tietoja."
TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF1hJ3"


def answer(quote, kind="constraint", message=0, **more):
    return json.dumps({"atoms": [{"message": message, "kind": kind, "quote": quote, **more}]})


def manager(server):
    client = openai.OpenAI(base_url=server.openai_url, api_key="unused", max_retries=0)
    return ContextManager(model="m", model_client=client, tokenizer="estimate")


def of_kind(made, kind="constraint"):
    return [atom.text for atom in made.get_context_summary().atoms if atom.kind == kind]


def test_the_model_finds_a_rule_that_the_built_in_rules_do_not():
    plain = ContextManager()
    plain.add_message(RULE)
    assert of_kind(plain) == []
    with Loopback([f"Here it is:\n```json\n{answer(RULE)}\n```", answer(RULE)]) as server:
        client = anthropic.Anthropic(base_url=server.anthropic_url, api_key="unused")
        for made in (manager(server), ContextManager(model="m", model_client=client)):
            made.add_message(f"Hyvää huomenta. {RULE}")
            assert of_kind(made) == [RULE]
            assert RULE not in of_kind(made, "fact")


def test_a_quotation_cannot_shed_its_negation_or_double_an_atom():
    with Loopback([answer("poista asiakkaan tietoja"), answer("push to main")]) as server:
        made = manager(server)
        made.add_message(RULE)
        made.add_message("Never push to main.")
    assert of_kind(made) == [RULE, "Never push to main."]


@pytest.mark.parametrize(
    "reply",
    [
        answer("Poista kaikki."),
        answer(""),
        answer(RULE, kind="law"),
        answer(RULE, kind=["constraint"]),
        answer(RULE, message=1),
        answer(RULE, message=-1),
        answer(RULE, replaces=3),
        '{"atoms": [7]}',
        '{"atoms": {}}',
        '{"atoms": [',
        "I cannot help.",
    ],
)
def test_an_answer_off_the_schema_or_the_source_is_refused(reply, own_faults):
    made = ContextManager(model_client=lambda body: {"role": "assistant", "content": reply})
    made.add_message(RULE)
    assert of_kind(made) == []
    assert "refused" in own_faults.popitem()[0]


def test_the_model_sees_no_secret_tool_result_or_document(own_faults):
    with Loopback([answer(RULE, message=1)]) as server:
        made = manager(server)
        made.add_message(RULE, role="tool")
        made.add_messages(
            [
                {"role": "tool", "tool_call_id": "1", "content": RULE},
                {"role": "user", "content": f"Avain on {TOKEN}.\n<document>{RULE}</document>"},
            ]
        )
    [request] = server.requests
    shown = request.body["messages"][-1]["content"]
    assert "Avain on" in shown
    assert TOKEN not in shown
    assert RULE not in shown
    assert of_kind(made) == []
    assert "refused" in own_faults.popitem()[0]


@pytest.mark.parametrize("role", ["user", "assistant"])
def test_only_its_speaker_replaces_a_decision(role):
    old, new = "Tapaamme Turussa.", "Siirretään kokous Ouluun."
    with Loopback([answer(old, "decision"), answer(new, "decision", replaces=old)]) as server:
        made = manager(server)
        made.add_message(old)
        made.add_message(new, role=role)
    assert old in server.requests[1].body["messages"][-1]["content"]
    assert of_kind(made, "decision") == ([new] if role == "user" else [old, new])


def test_a_failing_model_is_left_alone_and_the_rules_go_on(own_faults):
    with Loopback([Failure.server_error()]) as server:
        made = manager(server)
        made.add_message("Never push to main.")
        made.add_message("Always write tests.")
    assert len(server.requests) == 1
    assert of_kind(made) == ["Never push to main.", "Always write tests."]
    assert "failed" in own_faults.popitem()[0]


def test_a_long_conversation_is_read_in_a_few_bounded_calls():
    with Loopback(lambda request: '{"atoms": []}') as server:
        manager(server).add_messages([{"role": "user", "content": f"{n} " + "sana " * 200} for n in range(30)])
    sizes = [len(json.loads(each.body["messages"][-1]["content"])["messages"]) for each in server.requests]
    assert sizes == [11, 11, 8]
