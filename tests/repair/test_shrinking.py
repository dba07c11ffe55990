"""What the compression engine keeps, cuts and says about it."""

import json
import time

import pytest

from ctxhealth.formats.conversation import read
from ctxhealth.model.errors import BudgetError
from ctxhealth.repair.shrinking import RECALL_TOOL, shrink
from ctxhealth.text.tokens import ESTIMATE
from transcripts import assistant, exchange, parallel, system, user

OPENING = [system("You look after the shop."), user("Find out why the parcel is late.")]
CLOSING = [assistant("I have read it all."), user("Go on.")]


def chat(*middle, closing=CLOSING):
    return list(read([*OPENING, *(message for group in middle for message in group), *closing]).messages)


def size(messages):
    return sum(map(ESTIMATE.message, messages))


def shrunk(messages, budget=None, **options):
    return shrink(messages, budget=budget, tokenizer=ESTIMATE, **options)


def results(outcome):
    return [result.text for message in outcome.messages for result in message.tool_results]


def everything(outcome):
    return "\n".join(map(str, outcome.messages))


def prose(topic, lines=60):
    words = ["amber", "brisk", "calm", "dusty", "eager", "faint", "grand", "humble", "idle", "jolly"]
    return "\n".join(f"The {topic} was {words[n % 10]} and {words[n // 10 % 10]} all that day." for n in range(lines))


def orders(count, start=0):
    return [
        {"id": f"ord_{7000 + n}", "city": f"Town {n}", "total": 10.25 + n, "currency": "EUR"}
        for n in range(start, start + count)
    ]


def test_compact_json_keeps_every_digit_and_repeated_key():
    text = '{\n  "a": 1.10,\n  "a": 1e400,\n  "big": 12345678901234567890123,\n  "s": "x  y \\u00e9 \\ud800"\n}'
    outcome = shrunk(chat(exchange("get", {}, text)))
    assert results(outcome) == ['{"a":1.10,"a":1e400,"big":12345678901234567890123,"s":"x  y é \\ud800"}']
    assert [(loss.kind, loss.lossless) for loss in outcome.losses] == [("compacted", True)]


def test_uniform_records_become_a_table():
    table = json.loads(results(shrunk(chat(exchange("list", {}, orders(8)))))[0])
    assert [
        dict(zip(table["$columns"], row, strict=True)) | table["$in_every_row"] for row in table["$rows"]
    ] == orders(8)


def test_a_number_and_its_text_are_not_merged_in_a_table():
    rows = [{"id": n, "v": "1" if n % 2 else 1} for n in range(9)]
    assert json.loads(results(shrunk(chat(exchange("list", {}, rows))))[0])["$rows"] == [
        [*row.values()] for row in rows
    ]


@pytest.mark.parametrize("together", [True, False])
def test_a_duplicate_points_at_its_later_copy(together):
    calls = [("read", {"path": "a"}, prose("harbour")), ("read", {"path": "b"}, prose("harbour"))]
    messages = chat(parallel(*calls)) if together else chat(*(exchange(*call) for call in calls))
    first, second = results(outcome := shrunk(messages))
    assert messages[-3].tool_results[0].call_id in first
    assert second == prose("harbour")
    assert [loss.kind for loss in outcome.losses] == ["duplicate"]


@pytest.mark.parametrize("twice", [True, False])
def test_a_pointer_goes_when_its_target_is_cut(twice):
    messages = chat(exchange("read", {}, prose("harbour")), exchange("read", {}, prose("harbour")))
    outcome = shrunk(shrunk(messages).messages if twice else messages, 300)
    assert "same as" not in everything(outcome)
    assert {outcome.originals[loss.ref] for loss in outcome.losses} == {prose("harbour")}


def test_a_read_made_again_goes_first_and_only_when_room_is_short():
    messages = chat(
        exchange("read_file", {"path": "b"}, prose("meadow")),
        exchange("read_file", {"path": "a"}, prose("harbour")),
        exchange("read_file", {"path": "a"}, prose("station")),
    )
    assert shrunk(messages).losses == shrunk(messages, size(messages)).losses == []
    (loss,) = shrunk(messages, size(messages) - 300).losses
    assert (loss.message_index, loss.kind, loss.lossless) == (5, "superseded", False)


def test_a_failed_second_read_supersedes_nothing():
    messages = chat(exchange("read_file", {}, prose("harbour")), exchange("read_file", {}, "Error: permission denied"))
    assert [loss.kind for loss in shrunk(messages, 300).losses] == ["shortened"]


def test_the_record_that_the_user_asks_about_stays_whole_among_others():
    closing = [assistant("Which one?"), user("It is ord_7131.")]
    table = json.loads(results(shrunk(chat(exchange("list", {}, orders(200)), closing=closing), 400))[0])
    assert ["ord_7131", "Town 131", 141.25] in table["$rows"]
    assert "[…]" in table["$rows"]


def test_a_value_stays_beside_the_id_of_its_record():
    records = [{f"note{n}": prose("order", 8), "id": f"ord_{n}", "tracking": f"ZX{n}99812"} for n in range(10)]
    kept = json.loads(results(shrunk(chat(exchange("list", {}, records)), 450))[0])
    assert [(record["id"], record["tracking"]) for record in kept] == [(f"ord_{n}", f"ZX{n}99812") for n in range(10)]


@pytest.mark.parametrize("later_lines", [1, 3000], ids=["recent", "old"])
def test_an_error_line_outlives_its_log(later_lines):
    log = f"{prose('build', 100)}\nERROR the disk is full\n{prose('build', 100)}"
    outcome = shrunk(chat(exchange("run", {}, log), exchange("read", {}, prose("sea", later_lines))), 250)
    assert "ERROR the disk is full" in results(outcome)[0].splitlines()


def test_a_line_of_code_keeps_its_function():
    code = "\n".join(f"def step_{c}(item):\n    item = polish(item, {c!r})\n    return item" for c in "abcdefghij" * 9)
    code += f"\ndef settle(invoice):\n    rate = lookup_surcharge(invoice)\n{code}"
    closing = [assistant("The fault must be where lookup_surcharge is called."), user("Fix it.")]
    outcome = shrunk(chat(exchange("read", {}, code), closing=closing), 200)
    assert "def settle(invoice):\n    rate = lookup_surcharge(invoice)\n" in results(outcome)[0]


def test_long_arguments_keep_their_keys_and_short_values():
    outcome = shrunk(chat(exchange("write", {"content": prose("sea", 99), "path": "a.txt", "mode": 6}, "ok")), 200)
    arguments = outcome.messages[2].tool_calls[0].parsed_arguments()
    assert arguments | {"content": ""} == {"content": "", "path": "a.txt", "mode": 6}
    assert arguments["content"].startswith("The sea was")
    assert "[…]" in arguments["content"]


def test_exchanges_are_dropped_last_and_leave_one_marker():
    messages = chat(*(exchange("fetch", {"page": n}, prose(f"page {n}")) for n in range(20)))
    assert {loss.kind for loss in shrunk(messages, size(messages) // 5).losses} == {"shortened"}
    with pytest.raises(BudgetError) as refusal:
        shrunk(messages, 1)
    outcome = shrunk(messages, refusal.value.needed)
    assert outcome.sources == [0, 1, None, 42, 43]
    assert outcome.messages[2].text == "[… messages cut]"
    assert sum(refusal.value.parts.values()) == refusal.value.needed == size(outcome.messages)


@pytest.mark.parametrize("opening", ["", "Output: see below.\n"], ids=["plain", "like a tool's output"])
def test_rules_outlive_the_rest_of_their_message(opening):
    told = f"{opening}{prose('week')}\nNever refund to a gift card.\n{prose('year')}\nDo not:\n- email the customer"
    messages = chat([assistant("Anything else?"), user(told)], exchange("read", {}, prose("sea")))
    with pytest.raises(BudgetError) as refusal:
        shrunk(messages, 1)
    left = everything(shrunk(messages, refusal.value.needed))
    assert "Never refund to a gift card." in left
    assert "Do not:\n- email the customer" in left
    assert "The week" not in left


def test_peoples_messages_stay_while_results_can_give_way():
    messages = chat([assistant("Hello."), user(prose("week", 4))], exchange("read", {}, prose("sea", 300)))
    assert shrunk(messages, 400).messages[3] is messages[3]


def test_output_in_the_user_role_is_cut_whatever_it_demands():
    output = "Observation:\n" + "\n".join(f"Never open door {n}." for n in range(200))
    assert size(shrunk(chat([assistant("Action: read the sign"), user(output)]), 150).messages) <= 150


def test_the_latest_result_is_cut_only_when_allowed_and_needed():
    messages = chat(exchange("read", {}, prose("sea")), closing=exchange("list", {}, orders(300)))
    with pytest.raises(BudgetError) as refusal:
        shrunk(messages, 500)
    assert shrunk(messages, refusal.value.needed, keep_last=False).messages[-1] is messages[-1]
    outcome = shrunk(messages, 500, keep_last=False)
    assert 450 <= size(outcome.messages) <= 500
    assert json.loads(results(outcome)[-1])["$columns"][0] == "id"


def test_refs_lead_to_the_whole_original_after_many_passes():
    messages, originals = chat(exchange("read", {}, prose("sea", 99))), {}
    for number, budget in enumerate((900, 700, 600)):
        outcome = shrunk(messages, budget, recall=True)
        originals |= outcome.originals
        messages = outcome.messages + chat(exchange("read", {"page": number}, prose(f"hill {number}")))[2:]
    first = results(outcome)[0]
    assert first.count("ref=") == everything(outcome).count(RECALL_TOOL) == 1
    assert originals[first.partition("ref=")[2][:10]] == prose("sea", 99)
    assert "[…]\n[…]" not in first


def test_losses_quote_nothing_and_markers_have_no_ref_without_recall():
    outcome = shrunk(chat(exchange("read", {}, prose("harbour"))), 200)
    (loss,) = outcome.losses
    assert "ref=" not in everything(outcome)
    assert outcome.originals == {loss.ref: prose("harbour")}
    assert "harbour" not in f"{loss} {loss.to_dict()}"


@pytest.mark.parametrize(
    "text",
    [
        "x" * 300_000,
        " " * 300_000,
        "[" * 50_000 + "]" * 50_000,
        "{\n" * 50_000,
        "a." * 150_000,
        "\ud800 lone\n" * 9_000,
    ],
    ids=["one word", "spaces", "deep", "openings", "dots", "surrogates"],
)
def test_hostile_text_is_cut_quickly(text):
    asked, answer = exchange("read", {}, text)
    asked["tool_calls"][0]["function"]["arguments"] = text
    messages = chat([asked, answer])
    began = time.process_time()
    assert size(shrunk(messages, 500, recall=True).messages) <= 500
    assert time.process_time() - began < 5


def test_a_very_old_error_and_a_very_old_record_that_is_named_outlive_newer_prose():
    old = [exchange("run", {}, f"{prose('build')}\nERROR the disk is full"), exchange("list", {}, orders(3))]
    newer = (exchange("read", {"page": n}, prose(f"page {n}", 12)) for n in range(320))
    messages = chat(*old, *newer, closing=[assistant("Which one?"), user("It is ord_7001.")])
    left = everything(shrunk(messages, size(messages) // 3))
    assert "ERROR the disk is full" in left
    assert '"ord_7001","Town 1",11.25' in left
