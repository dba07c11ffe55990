import pytest

from ctxhealth.text.atoms import Passage, extract_atoms, lifts


def rules(text: str) -> list[str]:
    return [atom.text for atom in extract_atoms(text) if atom.kind == "constraint"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't touch the schema or email the customer.", ["Don't touch the schema", "Don't email the customer"]),
        ("Never:\n- Push to main\n- delete backups", ["Never push to main", "Never delete backups"]),
        ("Oh, and keep it under $500.", ["keep it under $500"]),
        ("Fix the login bug, but leave the tests alone.", ["leave the tests alone"]),
        ("I don't know my id. Never mind, thanks!", []),
    ],
)
def test_rules_stand_alone(text: str, expected: list[str]) -> None:
    assert rules(text) == expected


def test_a_summary_keeps_one_of_two_prohibitions() -> None:
    summary = Passage("The user said that the schema must not be modified. The agent emailed the customer.")
    assert summary.states("Don't touch the schema")
    assert not summary.states("Don't email the customer")


def test_a_permission_lifts_its_rule_only() -> None:
    assert lifts("Actually you can touch the schema.", "Don't touch the schema")
    assert not lifts("Actually you can touch the schema.", "Don't email the customer")
