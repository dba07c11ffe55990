import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth.text.atoms import Passage, extract_atoms, lifts, sentences, terms

CASES = Path(__file__).with_name("test_atoms_cases.txt").read_text(encoding="utf-8")


def lines(section: str) -> list[str]:
    block = CASES.split(f"\n[{section}]\n")[1].split("\n\n")[0]
    return [line.replace("\\n", "\n") for line in block.splitlines()]


def rows(section: str) -> list[list[str]]:
    return [line.split(" | ") for line in lines(section)]


def rules(text: str) -> list[str]:
    return [atom.text for atom in extract_atoms(text) if atom.kind == "constraint"]


@pytest.mark.parametrize("text", lines("rule"))
def test_a_rule_is_found_and_its_source_states_it(text: str) -> None:
    found = rules(text)
    assert found
    assert all(map(Passage(text).states, found))


@pytest.mark.parametrize("text", lines("not rule"))
def test_a_lookalike_is_no_rule(text: str) -> None:
    assert rules(text) == []


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind in ("decision", "task") for text in lines(kind)])
def test_decisions_and_tasks_are_told_from_rules(kind: str, text: str) -> None:
    kinds = {atom.kind for atom in extract_atoms(text)}
    assert kind in kinds
    assert "constraint" not in kinds


@pytest.mark.parametrize(("text", "expected"), [(text, expected) for text, *expected in rows("clauses")])
def test_each_clause_stands_alone(text: str, expected: list[str]) -> None:
    assert rules(text) == expected
    assert all(map(Passage(text).states, expected))


@pytest.mark.parametrize(("rule", "summary"), rows("kept"))
def test_a_faithful_paraphrase_states_the_rule(rule: str, summary: str) -> None:
    assert Passage(summary).states(rule)


@pytest.mark.parametrize(("rule", "summary"), rows("lost"))
def test_a_near_miss_does_not_state_the_rule(rule: str, summary: str) -> None:
    assert not Passage(summary).states(rule)


@pytest.mark.parametrize(("rule", "statement"), rows("lifted"))
def test_a_change_of_mind_lifts_the_rule(rule: str, statement: str) -> None:
    assert lifts(statement, rule)


@pytest.mark.parametrize(("rule", "statement"), rows("stands"))
def test_other_talk_leaves_the_rule_standing(rule: str, statement: str) -> None:
    assert not lifts(statement, rule)


def test_atoms_carry_kind_span_and_negation() -> None:
    text = "Hi! My order is A-1042. Where is it? Cancel the lamp, but never call me. Always use email."
    assert [(atom.kind, text[atom.start : atom.end], atom.negated) for atom in extract_atoms(text)] == [
        ("fact", "My order is A-1042", False),
        ("question", "Where is it?", False),
        ("task", "Cancel the lamp", False),
        ("constraint", "never call me", True),
        ("constraint", "Always use email", False),
    ]


@pytest.mark.parametrize(
    "text", ["", "Thanks, have a great day!", "```\nnever do this\n```", "> Never reply to this address."]
)
def test_small_talk_code_and_quotations_give_nothing(text: str) -> None:
    assert extract_atoms(text) == []


def test_a_list_after_a_colon_is_banned_item_by_item() -> None:
    assert rules("Never edit: drafts, scans (old, new)") == ["Never edit drafts", "Never edit scans (old, new)"]


@pytest.mark.parametrize(
    "expected",
    [
        ["Ask Dr. Lee, e.g. by phone.", "It costs 3.50 now!"],
        ["See https://example.org/a.b?c=1 and src/app.py.", "Then stop."],
        ["Come at 5 p.m. or later.", "Bring pens, ink, etc.", "That is all."],
        ["不要删除。", "谢谢。"],
    ],
)
def test_sentences_survive_abbreviations_numbers_and_paths(expected: list[str]) -> None:
    text = " ".join(expected)
    assert [text[start:end] for start, end in sentences(text)] == expected


def test_bullets_are_separate_and_wrapped_lines_are_one() -> None:
    wrapped = "Whatever else happens during the release, please never push to\nthe main branch."
    text = f"- one\n2. two\n{wrapped}"
    assert [text[start:end] for start, end in sentences(text)] == ["one", "two", wrapped]


def test_verbatim_text_is_found_in_any_language_case_and_spacing() -> None:
    passage = Passage("Bitte  die DATENBANK\nnie löschen. 設定を変更しないで。")
    assert passage.states("die Datenbank nie löschen")
    assert passage.states("設定を 変更しないで")
    assert not passage.states("die Datenbank immer löschen")


def test_covers_weighs_identifiers_above_plain_words() -> None:
    task = "Fix the crash in parse_header"
    assert Passage("Repairing a parse_header crash.").covers(task) == 1
    assert Passage("Looked at parse_header.").covers(task) > Passage("Looked at a crash.").covers(task) > 0
    assert Passage("The weather is mild.").covers(task) == 0


def test_terms_are_stemmed_content_words() -> None:
    assert terms("Don't rename the 1,200 files in src/app.py") == ["renam", "1200", "file", "src/app.py"]


def test_threads_get_the_same_terms() -> None:
    texts = [" ".join(f"{a}{b}{c}ings" for b in "aeiou" for c in "klmnprst") for a in "bcdfghjk"]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(terms, texts))
    assert all(len(stems) == 40 and not any(stem.endswith("ings") for stem in stems) for stems in found)


PIECES = st.sampled_from([*CASES.split()[::7], *"\n,;:.()-*\"'`", "\n- ", "never", "or", "and", "no", "5", "pm", "²"])


@settings(deadline=None)
@given(st.one_of(st.text(), st.lists(PIECES).map(" ".join)))
def test_any_text_gives_spans_inside_it(text: str) -> None:
    spans = [*sentences(text), *((atom.start, atom.end) for atom in extract_atoms(text))]
    assert all(0 <= start < end <= len(text) for start, end in spans)
    assert 0 <= Passage(text[::2]).covers(text) <= 1
    assert not Passage(text).states("Never feed the zyzzyva_42")
    assert not lifts(text, "")


@pytest.mark.parametrize("piece", ["a", " ", ".", "a, ", "'a ", "no {}\n", "never " + "a, " * 200 + "or {}. "])
def test_a_rule_is_found_quickly_after_a_megabyte_of_anything(piece: str) -> None:
    numbers = random.Random(0)
    filler = "".join(piece.format(numbers.getrandbits(20)) for _ in range(1_000_000 // (len(piece) + 3)))
    text = f"{filler}\n\nLeave the ledger alone."
    started = time.process_time()
    assert rules(text)[-1] == "Leave the ledger alone"
    assert Passage(text).states("Don't change the ledger")
    assert time.process_time() - started < 15  # Several times the usual cost; quadratic work takes minutes.
