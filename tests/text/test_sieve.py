"""The sieve may save time, but must never change what the rules find."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth.text.personal import PERSONAL_RULES
from ctxhealth.text.secrets.scanner import Scanner, find_secrets
from ctxhealth.text.sieve import find_personal, is_inert, may_hold_secrets

RANDOM = "q8Zr2LmX0vTb7KpW4nYc9HdF3sJg6AeU1oRi"
LABELS = ("Phone", "tel", "mobile", "cell", "fax", "WhatsApp", "call me", "text us", "reach her", "mob\u0130le")
SENSITIVE = [
    "gh" + "p_" + RANDOM,
    "AK" + "IA" + "Q8ZR2LMX0VTB7KPW",
    "123456789:AA" + RANDOM,
    "PASSWORD=Xk29sjd8Qp",
    "keyword " * 9 + "api_key: " + RANDOM[:14],
    "postgres://app:Xk29sjd8Qp@db/x",
    "Bearer " + RANDOM[:15],
    "curl -u ann:Xk29sjd8Qp",
    "\u0130\u0130 token=" + RANDOM[:18],
    "ann@fastmail.com",
    "DE89 3704 0044 0532 0130 00",
    "NO9386011117947",
    "GB82 WEST 1234 5698 7654 32",
    "4111-1111-1111-1111",
    "4222222222222",
    "(415) 555-2671",
    "+683 7290",
    "+(44) 20 7946 0958",
    *(f"{label}: 555 2671" for label in LABELS),
]
FILLERS = ["", " ", "\n", "\\n", '"', "=", ":", "-", "key", "12", "2026-03-04", "é", "[secret:jwt:0a1b]", "word " * 30]
UNSIEVED = Scanner(PERSONAL_RULES)


def check(text):
    secrets, personal = find_secrets(text), UNSIEVED.find(text)
    assert find_personal(text) == personal
    assert may_hold_secrets(text) or not secrets
    assert not (is_inert(text) and (secrets or personal))
    return secrets or personal


@pytest.mark.parametrize("text", SENSITIVE)
def test_each_kind_of_value_gets_through(text):
    assert check(text)
    assert check("word " * 30 + text)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(SENSITIVE) | st.sampled_from(FILLERS), max_size=4), st.integers(0, 12))
def test_it_agrees_with_the_rules_on_values_that_are_joined_and_cut(pieces, cut):
    check("".join(pieces)[cut:])


def test_ordinary_words_that_contain_an_anchor_are_sieved_out():
    assert not may_hold_secrets("The author passed a keyword to the design review, " + "-" * 40)
    assert is_inert("refunds-12\ndocs/2026/refunds.md")
