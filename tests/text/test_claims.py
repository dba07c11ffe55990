import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth.text.claims import clashing_rules, conflict, read_claims

LINES = Path(__file__).with_name("test_claims_cases.txt").read_text(encoding="utf-8").splitlines()


def cases(sign):
    return [line[2:].split(" | ") for line in LINES if line[0] == sign]


def clash(first, second):
    return any(conflict(a, b) and not b.statement.revises for a in read_claims(first) for b in read_claims(second))


@pytest.mark.parametrize(("first", "second"), cases("+"))
def test_statements_that_exclude_each_other_conflict(first, second):
    assert clash(first, second)


@pytest.mark.parametrize(("first", "second"), cases("-"))
def test_statements_that_can_both_hold_do_not(first, second):
    assert not clash(first, second)


def test_no_statement_conflicts_with_itself():
    assert [text for pair in cases("+") + cases("-") for text in pair if clash(text, text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "Is the ticket refundable?",
        "The ticket is probably refundable.",
        "If the fare is flexible, the ticket is refundable.",
        "I will check that the ticket is refundable.",
        "> The ticket is refundable.",
        "```\nThe ticket is refundable.\n```",
        '"The ticket is refundable."',
        "The options:\n- The ticket is refundable.\n- The ticket is cheap.",
    ],
)
def test_what_is_not_asserted_is_no_claim(text):
    assert read_claims(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "Always reply in French. Never reply in French.",
        "Always reply in French. Be kind. Always respond in German.",
        "You must cite your sources.\nDo not cite sources.",
        "Never share the customer's address. Always disclose the customer's address.",
        "Always:\n- Use emojis\n\nNever:\n- Use emojis",
        "Refunds must be approved by a manager. Refunds must not be approved by a manager.",
        "# Tone\nUse bullet points.\n# Output\nDon't use bullet points.",
        "Always ask for confirmation before deleting files. Delete files without asking for confirmation.",
        "Keep answers under 50 words. Answers must be at least 300 words.",
        "Always be concise. Always be verbose.",
        "You are allowed to issue refunds. You are not allowed to issue refunds.",
    ],
)
def test_rules_that_exclude_each_other_clash(text):
    assert len(list(clashing_rules(text))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "Always reply in French. Never reply in German.",
        "Never issue refunds. Issue refunds if a manager approves.",
        "If the user writes in French:\n- Reply in French.\nOtherwise:\n- Do not reply in French.",
        "## For guests\nNever show prices.\n## For members\nAlways show prices.",
        "Use tabs. Actually, scratch that. Do not use tabs.",
        "Always run the tests before committing. Never run the tests after committing.",
        "Keep answers under 300 words. Answers must be at least 50 words.",
        "Never delete files without asking. Always ask before deleting files.",
        "Turn on the cache. Run the benchmark. Turn off the cache.",
    ],
)
def test_rules_that_can_both_be_obeyed_do_not(text):
    assert list(clashing_rules(text)) == []


WORDS = sorted({word for line in LINES for word in line.split()} | {"`*`", "``", '" "', "0", "not", "over 5", "\n-"})
SOUP = st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join) | st.text(max_size=30)


@settings(max_examples=300, deadline=None)
@given(SOUP, SOUP, SOUP)
def test_any_text_can_be_read_and_compared(subject, first, second):
    texts = [f"{subject} is {first}", f"{subject} is {second}", first]
    claims = [claim for text in texts for claim in read_claims(text)]
    assert {conflict(a, b) for a in claims for b in claims} <= {None, "negation", "state", "value"}
    assert all(rule in texts[0] for pair in clashing_rules(texts[0]) for rule in pair)


@pytest.mark.parametrize("unit", ["a", "1,", "The fee is $5. ", "Never do x. ", "`", "a-b ", "(", "x\n"])
def test_huge_text_is_read_quickly(unit):
    text = unit * (1_000_000 // len(unit))
    began = time.process_time()
    read_claims(text)
    list(clashing_rules(text))
    assert time.process_time() - began < 3
