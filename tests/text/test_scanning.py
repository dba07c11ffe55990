import json
import random
import re
import string
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxhealth import ContextScanner, InputError
from ctxhealth.text.masking import mask

RANDOM = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
KEY = "gh" + "p_" + RANDOM
VALUES = [
    ("github_token", KEY),
    ("email", "kim.o'neil+shop@mail.acme.co.uk"),
    ("phone", "+44 20 7946 0958"),
    ("phone", "+14155552671"),
    ("phone", "(415) 555-2671"),
    ("phone", "415-555-2671"),
    ("card", "4111 1111 1111 1111"),
    ("card", "5555-5555-5555-4444"),
    ("card", "378282246310005"),
    ("iban", "DE89 3704 0044 0532 0130 00"),
    ("iban", "BE68 5390 0754 7034"),
    ("iban", "GB82WEST12345698765432"),
]


def spans(text, **options):
    return [(each.kind, text[each.start : each.end]) for each in ContextScanner(**options).scan(text)]


@pytest.mark.parametrize(("kind", "value"), VALUES)
@pytest.mark.parametrize("frame", ["{}", "Use {}.", "({}) then", "a\\n{}\\nb", "\u00e9 {} 123 more", "'{}',"])
def test_values_are_found_exactly(kind, value, frame):
    assert spans(frame.format(value)) == [(kind, value)]


@pytest.mark.parametrize(("kind", "value"), VALUES)
def test_a_result_never_shows_its_value(kind, value):
    [result] = ContextScanner().scan(value)
    assert result.category == ("secret" if value == KEY else "personal")
    assert kind in str(result)
    shown = f"{result} {result!r} {json.dumps(result.to_dict())}"
    assert not any(value[at : at + 6] in shown for at in range(len(value) - 5))


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-20",
        "call me on 2024-05-20 10:30",
        "2024-05-20T10:30:00+02:00",
        "flight UA2471, BA 0117",
        "1716200000 1716200000123",
        "192.168.100.200 v10.2.3456",
        "+12.3456789 and 0.4111111111111111",
        "4111 1111 1111 1112",
        "DE89 3704 0044 0532 0130 01",
        "order 415-555-2671",
        "123-456-7890",
        "git@github.com:acme/app.git logo@2x.png react@18.2.0 +@pytest.mark.slow",
    ],
)
def test_lookalikes_are_nothing(text):
    assert spans(text) == []


def test_hashes_and_uuids_are_nothing():
    draw = random.Random(2).getrandbits
    assert spans(" ".join(f"{draw(160):040x} {draw(28):07x} {uuid.UUID(int=draw(128))}" for _ in range(2000))) == []


def test_a_label_makes_bare_digits_a_phone_number():
    assert spans('{"phone_number": "4155552671", "id": "4155552672"} Tel: 020 7946 0958') == [
        ("phone", "4155552671"),
        ("phone", "020 7946 0958"),
    ]


def test_a_login_in_a_url_is_no_email():
    assert spans(f"postgres://app:{RANDOM}@db.acme.org/app") == [("url_password", RANDOM)]


def test_equal_values_get_equal_placeholders():
    first, second, other, secret = ContextScanner().redact(f"kim@acme.org kim@acme.org lee@acme.org {KEY}").split()
    assert first == second != other
    assert first.startswith("[personal:email:")
    assert secret == mask(KEY)


def test_a_secret_is_found_where_it_is_repeated_without_its_name():
    assert spans(f"password={RANDOM} then {RANDOM}") == [("password", RANDOM)] * 2


def test_categories_can_be_left_out_and_the_stores_mask_keeps_personal_data():
    text = f"{KEY} kim@acme.org"
    assert spans(text, secrets=False) == [("email", "kim@acme.org")]
    assert ContextScanner(personal=False).redact(text) == mask(text) == f"{mask(KEY)} kim@acme.org"


def test_custom_patterns():
    patterns = {"badge": r"badge (?P<value>\d{4})", "falcon": re.compile("falcon", re.IGNORECASE)}
    assert spans("Falcon, badge 1234", patterns=patterns) == [("falcon", "Falcon"), ("badge", "1234")]
    assert re.fullmatch(r"\[secret:falcon:\w{4}\]", ContextScanner(patterns=patterns).redact("falcon"))


def test_a_span_that_is_partly_secret_is_a_secret():
    [result] = ContextScanner(patterns={"host": r"acme\.org/x"}).scan("kim@acme.org/x")
    assert (result.category, result.start, result.end) == ("secret", 0, 14)


@pytest.mark.parametrize(
    "patterns", [["a"], {"a": "("}, {"a": "b*"}, {"a": 1}, {"a": re.compile(b"a")}, {"A b": "a"}, {"a": r"(\w+)+!"}]
)
def test_a_bad_pattern_is_refused(patterns):
    with pytest.raises(InputError, match="patterns"):
        ContextScanner(patterns=patterns)


@pytest.mark.parametrize("method", [ContextScanner().scan, ContextScanner().redact])
def test_only_text_is_taken(method):
    with pytest.raises(InputError, match="expected a str, got bytes"):
        method(b"text")


@given(st.lists(st.sampled_from([value for _, value in VALUES]) | st.text(max_size=5)))
def test_redacted_json_is_valid_and_has_nothing_left_to_find(pieces):
    scanner = ContextScanner()
    redacted = scanner.redact(json.dumps({"text": " ".join(pieces), "number": 4111111111111111}))
    assert json.loads(redacted)["number"].startswith("[personal:card:")
    assert scanner.scan(redacted) == []
