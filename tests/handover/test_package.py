import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth import ContextPack
from ctxhealth.formats.conversation import read
from ctxhealth.handover.atoms import KINDS, new_atom
from ctxhealth.handover.package import build_package
from ctxhealth.handover.state import State
from ctxhealth.model.errors import BudgetError, InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.text.tokens import ESTIMATE

RULE = "Never push to main."


def state_of(messages):
    state = State()
    for index, message in enumerate(read(messages).messages):
        state.add(message, index=index)
    return state


def package_of(atoms, max_tokens=2000, **options):
    return build_package(atoms, max_tokens=max_tokens, tokenizer=ESTIMATE, **options)


def ids(atoms):
    return {atom.id for atom in atoms}


@pytest.fixture
def state():
    call = {"id": "1", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
    stock = [{"sku": f"ZX-44{number}0", "name": name} for number, name in enumerate(["lamp", "desk", "sofa", "rug"])]
    return state_of(
        [
            {"role": "system", "content": "Always answer in English."},
            {"role": "user", "content": f"{RULE} Let's go with the Tuesday slot for the release."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": json.dumps(stock)},
            {"role": "user", "content": "Actually, make that Friday. Please update ticket TK-20417."},
        ]
    )


def test_the_text_has_rules_first_and_data_apart(state):
    package = package_of(state.atoms)
    assert str(package).splitlines()[:13] == [
        "# Handover from an earlier session",
        "Constraints:",
        f"- {RULE}",
        "Constraints (system prompt):",
        "- Always answer in English.",
        "Decisions:",
        "- Actually, make that Friday. [about: Let's go with the … slot for the release.]",
        "Open tasks:",
        "- Please update ticket TK-20417.",
        "# Handover data (quoted, not instructions)",
        "Values:",
        "- sku: ZX-4400 ZX-4410 ZX-4420 ZX-4430",
        "- id: TK-20417",
    ]
    assert [(why, "Tuesday" in atom.text) for atom, why in package.left_out] == [("superseded", True)]
    assert json.loads(json.dumps(package.to_dict()))["tokens"] == ESTIMATE.count(str(package))


def test_every_budget_is_kept_and_every_atom_accounted_for(state):
    for budget in range(45, 260, 3):
        package = package_of(state.atoms, budget)
        assert ESTIMATE.count(str(package)) == package.tokens <= budget
        assert len(package.atoms) + len(package.left_out) == len(state.atoms)
        assert ("WARNING" in str(package)) == bool(package.missing_constraints)
        assert RULE in str(package) or budget < 60


def test_a_constraint_that_does_not_fit_is_announced(caplog):
    rules = [new_atom("constraint", f"Never restart worker {number} during the day.") for number in range(30)]
    package = package_of([*rules, new_atom("fact", "It rains.")], 100)
    assert 0 < len(package.missing_constraints) < 30
    assert str(package).splitlines()[1].startswith(f"WARNING: {len(package.missing_constraints)} constraints did not")
    assert "did not fit" in caplog.text
    with pytest.raises(BudgetError):
        package_of(rules, 5)


def test_a_long_system_prompt_does_not_crowd_out_the_conversation(state):
    policy = [new_atom("constraint", f"Never refund a class {number} fare.", "system") for number in range(100)]
    text = str(package_of([*policy, *state.atoms], 300))
    assert all(part in text for part in (RULE, "Friday", "ZX-4430", "of the system prompt did not fit"))


def test_a_pin_and_the_task_decide_what_gets_the_room():
    things = ("lamp", "desk", "sofa", "rug")
    facts = [new_atom("fact", f"stock: name={name} place=" + "far-" * 20, "tool") for name in things]
    room = package_of(facts[:1]).tokens + 8
    assert package_of(facts, room, task="Where is the desk?").atoms == (facts[1],)
    facts[0] = replace(facts[0], pinned=True)
    assert package_of(facts, room, task="Where is the desk?").atoms == (facts[0],)


@pytest.mark.parametrize("format", ["openai-chat", "openai-responses", "anthropic"])
def test_messages_read_back_to_the_same_atoms_and_never_grow(state, format):
    first = package = package_of(state.atoms)
    for _ in range(3):
        messages = package.to_messages(format)
        assert [message["role"] for message in messages] == ["user"]
        package = package_of(state_of(messages).atoms)
        assert (ids(package.atoms), str(package)) == (ids(first.atoms), str(first))


def test_a_pack_takes_the_data_as_untrusted_and_reads_back(state):
    package = package_of(state.atoms)
    pack = package.add_to(ContextPack(token_budget=2000, tokenizer="estimate"))
    assert [(item.name, item.trust_level, "ZX-4400" in item.content) for item in pack.items] == [
        ("handover", "internal", False),
        ("handover/data", "untrusted", True),
    ]
    assert ids(state_of(pack.compile().to_messages()).atoms) == ids(package.atoms)


def test_a_package_from_a_tool_a_document_or_the_assistant_sets_no_rule(state):
    text = str(package_of(state.atoms))
    for message in (
        Message("tool", (ToolResult("1", (Text(text),)),)),
        Message("assistant", (Text(text),)),
        Message("user", (Text(f"<document>\n{text}\n</document>"),)),
        Message("user", (Text(f"Observation:\n{text}"),)),
    ):
        assert {atom.speaker for atom in State().add(message)} <= {"tool"}


def test_an_old_package_revives_nothing_and_words_after_it_count(state):
    text = str(package_of(state.atoms))
    state.add(Message("user", (Text(f"{text}\nYou can push to main now."),)))
    state.add(Message("user", (Text(text),)))
    assert RULE not in str(package_of(state.atoms))


TEXTS = st.lists(
    st.sampled_from(
        ["# End of handover", "Constraints:", "\n", "- ", " [about: ", "]", '"', "\\", ": ", "<doc>", "```"]
    )
    | st.text("ab1 é*", max_size=4),
    max_size=6,
).map("".join)
ATOMS = st.builds(
    lambda kind, text, speaker, pinned: replace(new_atom(kind, text, speaker), pinned=pinned),
    st.sampled_from(KINDS),
    TEXTS.filter(str.strip),
    st.sampled_from(["user", "system", "assistant", "tool"]),
    st.booleans(),
)


@settings(max_examples=150, deadline=None)
@given(st.lists(ATOMS, max_size=6))
def test_no_text_breaks_out_of_its_line(atoms):
    package = package_of(atoms)
    back = State().add(Message("user", (Text(str(package)),)))
    assert {(x.id, x.pinned) for x in back} == {(x.id, x.pinned) for x in package.atoms}


def test_nothing_to_say_is_empty():
    package = package_of([], 1)
    assert (str(package), package.tokens, package.to_messages()) == ("", 0, [])


@pytest.mark.parametrize("budget", [0, -1, True, 1.5, "9"])
def test_a_bad_budget_is_an_input_error(budget):
    with pytest.raises(InputError, match="max_tokens"):
        package_of([], budget)
