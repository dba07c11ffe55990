import copy
import json
import random
import re
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth.text.masking import mask, mask_data
from ctxhealth.text.secrets.scanner import find_secrets

PLACEHOLDER = r"\[secret:[a-z0-9_]+:[0-9a-f]{4}\]"


def noise(length, seed=0):
    return "".join(random.Random(f"{length}/{seed}").choices(string.ascii_letters + string.digits, k=length))


KEY = noise(32)
TOKEN = "ghp_" + noise(36)
PASSWORD = noise(5) + "7!q"
BEGIN, END = (f"-----{edge} PRIVATE KEY-----" for edge in ("BEGIN", "END"))
PEM = "\n".join([BEGIN, noise(64), noise(64, seed=1), END])

FRAGMENTS = [
    *(KEY, TOKEN, PASSWORD, BEGIN, END, "hunter2", "123456", "[secret:jwt:0a1b]"),
    *("password", "api_key", "--token", "secret", "Authorization", "Bearer ", "Cookie: ", "sid", "a://", " is "),
    *("password=", 'password: "', *"=:@\"'\\ \n,;&{}[]n\x00\ud800é"),
]
tricky_text = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=14).map("".join)
tricky_data = st.recursive(
    tricky_text | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FRAGMENTS), inner, max_size=3),
    max_leaves=6,
)


def test_only_the_value_is_replaced():
    assert re.fullmatch(r"Use \[secret:github_token:[0-9a-f]{4}\] here\.", mask(f"Use {TOKEN} here."))


def test_weak_values_are_masked_but_blanks_stay():
    assert re.fullmatch(f"password={PLACEHOLDER} api_key=<your-key>", mask("password=hunter2 api_key=<your-key>"))


def test_clean_text_comes_back_as_the_same_object():
    text = "Reset the password, then use max_tokens=4096. " * 3
    assert mask(text) is text


@pytest.mark.parametrize("value", [KEY, TOKEN])
def test_a_value_gets_one_placeholder_whichever_rule_finds_it(value):
    frames = ["password={}", "Authorization: Bearer {}", "db://u:{}@host", "Cookie: sid={}", "my token is {}"]
    [placeholder] = {re.search(PLACEHOLDER, mask(frame.format(value)))[0] for frame in frames}
    assert mask_data({"api_key": value}) == {"api_key": placeholder}


def test_different_values_get_different_placeholders():
    assert mask(f"api_key={KEY}") != mask(f"api_key={noise(32, seed=1)}")


def test_escaping_does_not_change_a_placeholder():
    assert json.loads(mask(json.dumps(PEM))) == mask(PEM) != PEM


def test_a_value_is_masked_where_it_recurs_bare():
    first, second = re.findall(PLACEHOLDER, mask(f"Try {PASSWORD} first.\npassword={PASSWORD}"))
    assert first == second


def test_an_ordinary_word_is_masked_only_where_it_is_a_password():
    assert mask("DB_PASSWORD=postgres\nimage: postgres").endswith("]\nimage: postgres")


def test_a_value_inside_a_longer_word_is_no_recurrence():
    assert mask("password=hunter2 for hunter23").endswith("] for hunter23")


def test_a_number_in_json_becomes_a_string():
    data = json.loads(mask('{"password": 482193, "n": 1}'))
    assert re.fullmatch(PLACEHOLDER, data["password"])
    assert data["n"] == 1


def test_a_key_spread_over_json_strings_leaves_the_structure():
    lines = json.loads(mask(json.dumps(["before", *PEM.splitlines(), "after"])))
    assert [bool(re.fullmatch(PLACEHOLDER, line)) for line in lines] == [False, True, True, True, True, False]


def test_json_nested_in_json_stays_valid_at_both_levels():
    text = json.dumps({"arguments": json.dumps({"password": 'a"b\\' + PASSWORD, "n": 1})})
    inner = json.loads(json.loads(mask(text))["arguments"])
    assert re.fullmatch(PLACEHOLDER, inner["password"])
    assert inner["n"] == 1


@pytest.mark.parametrize("prefix", ["\ud800\x00", "[" * 100_000, '["' + "\\" * 1001], ids=["odd", "deep", "escapes"])
def test_odd_text_is_masked_like_any_other(prefix):
    assert PASSWORD not in mask(f'{prefix} password="\udfff{PASSWORD}"')


def test_thousands_of_different_secrets_are_all_masked():
    text = "\n".join(f"api_key={noise(32, seed)}" for seed in range(2000))
    assert re.sub(f"api_key={PLACEHOLDER}\n?", "", mask(text)) == ""


@settings(deadline=None)
@given(tricky_text)
def test_masking_leaves_nothing_to_find(text):
    masked = mask(text)
    assert find_secrets(masked) == []
    assert mask(masked) is masked


@settings(deadline=None)
@given(tricky_data, st.booleans(), st.sampled_from([None, 1]))
def test_valid_json_stays_valid(data, ensure_ascii, indent):
    masked = mask(json.dumps([data], ensure_ascii=ensure_ascii, indent=indent))
    assert len(json.loads(masked)) == 1
    assert mask(masked) == masked


@settings(deadline=None)
@given(tricky_data)
def test_masking_data_is_idempotent_and_leaves_its_input(data):
    original = copy.deepcopy(data)
    masked = mask_data(data)
    assert data == original
    assert mask_data(masked) == masked


@pytest.mark.parametrize(
    "data",
    [
        {"api_key": KEY},
        {"headers": {"Authorization": f"Basic {KEY}"}},
        {"headers": {"Set-Cookie": [f"sid={KEY}; Path=/"]}},
        {"env": [{"name": "DB_PASSWORD", "value": KEY}]},
        {"messages": ({"content": f"my token is {KEY}"},)},
        {"arguments": json.dumps({"clientSecret": KEY})},
        {"data": "hf_" + KEY},
        {"hf_" + KEY: "owner"},
        {"url": f"data:text/plain,api_key={KEY}"},
    ],
)
def test_data_is_masked_by_key_and_by_content(data):
    text = json.dumps(mask_data(data))
    assert KEY not in text
    assert re.search(PLACEHOLDER, text)


def test_data_that_only_mentions_secrets_is_unchanged():
    data = {
        "properties": {"password": {"type": "string", "description": "The account's password"}},
        "required": ["password"],
        "max_tokens": 4096,
        "next_page_token": KEY,
        "secret": False,
        "api_key": None,
        7: 0.5,
    }
    assert mask_data(data) == data


@pytest.mark.parametrize(
    ("key", "prefix"), [("url", "data:image/png;base64,"), ("signature", ""), ("encrypted_content", ""), ("data", "")]
)
def test_a_blob_is_kept_even_if_part_of_it_looks_like_a_key(key, prefix):
    blob = f"{prefix}{noise(200)}/AIza{noise(35)}+{noise(200)}=="
    assert mask(blob) != blob
    assert mask_data({key: blob}) == {key: blob}
