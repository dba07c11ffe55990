"""Whether what the compression engine leaves can still be read rightly."""

import json

import pytest

from ctxhealth.formats.conversation import read
from ctxhealth.repair.shrinking import shrink
from ctxhealth.text.tokens import ESTIMATE
from transcripts import assistant, exchange, user

FILLER = [f"the {a}{b} step was done in good time" for a in "abcdefghijklmno" for b in "pqrstuvwxyz"]


def left_of(result, budget, question="Go on.", later=()):
    messages = [user("Look into it."), *exchange("get", {}, result), *later, assistant("Read."), user(question)]
    return shrink(read(messages).messages, budget=budget, tokenizer=ESTIMATE).messages[2].tool_results[0].text


def amid(line):
    return "\n".join([*FILLER[:60], line, *FILLER[60:]])


@pytest.mark.parametrize(
    "line",
    ["cat: a: No such file or directory", "npm ERR! missing script", "Connection refused", "Failed to open the door"],
)
def test_an_error_line_stays_without_the_word_error(line):
    assert line in left_of(amid(line), 150).splitlines()


@pytest.mark.parametrize(
    ("fact", "question"),
    [("蓝色自行车的保修期限是三年。", "保修期限是多久"), ("Гарантия действует три года", "Какая «гарантия»?")],
    ids=["no spaces", "capitals and quotes"],
)
def test_a_question_finds_its_line_in_any_script(fact, question):
    assert fact in left_of(amid(fact), 150, question)


def test_a_named_value_is_found_at_any_depth():
    data = {"order": "ord_991", "notes": "\n".join(FILLER)}
    for _ in range(20):
        data = {"inner": data}
    left = left_of(json.dumps(data), 400, "What of ord_991?")
    assert '"order":"ord_991"' in left
    assert len(left) < len(json.dumps(data)) / 2


def test_a_value_on_one_long_line_keeps_the_start_of_its_own_record():
    records = [{"name": name, "note": ". ".join(FILLER[:9]), "code": f"ZX{name}77"} for name in ("ann", "bob", "cyd")]
    left = left_of(repr(records), 130, "Whose is ZXbob77?")
    assert "'name': 'bob'" in left[: left.index("ZXbob77")].rpartition("{")[2]


@pytest.mark.parametrize(
    ("before", "row"), [(FILLER[:9], "| {} | {} | {} |"), ([], "{},{},{}")], ids=["Markdown", "comma-separated"]
)
def test_a_row_keeps_the_names_of_its_columns(before, row):
    heading = row.format("order", "net", "gross")
    rows = [row.format(f"ord_{n}", f"{n}.25", f"{n}.75") for n in range(100, 400)]
    left = left_of("\n".join([*before, heading, *rows]), 120, "What of ord_231?").splitlines()
    assert left.index(heading) < left.index(rows[131])


def test_line_numbers_lose_their_padding_but_padded_data_keeps_it():
    view = [f"{n:6}\t    total += {n}" for n in range(95, 125)]
    assert left_of("\n".join(view), None).splitlines() == [line.lstrip(" ") for line in view]
    counts = "\n".join(f"{n * 7:6}\tapples" for n in range(30))
    assert left_of(counts, None) == counts


def test_the_lines_around_a_quoted_passage_stay():
    code = [f"    {line.replace(' ', '_')[4:6]} = do(a, b) + do(b, a) + it" for line in FILLER]
    left = left_of("\n".join(code), 260, later=[assistant("\n".join(["Look:", *code[50:53]])), user("Yes.")])
    assert code[49] in left
    assert code[53] in left
    assert code[30] not in left


def test_a_word_that_only_contains_an_error_word_counts_for_nothing():
    assert "OVERRIDE" not in left_of(amid("the detailed OVERRIDE was emailed"), 150)
