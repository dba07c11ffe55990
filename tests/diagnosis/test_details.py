"""Dates, times, amounts and street addresses that the user gave, and a summary dropped."""

import pytest

from ctxhealth import Session, attribute
from transcripts import assistant, calls_of, exchange, run, user, work

DATE, AMOUNT, STREET = "We come on March 14, 2027.", "The bill is $482.50.", "I live at 14 Birch Lane, Leeds."


def causes(told, arguments, result, *, summary="", before=(), failed=None):
    """From step 2 on, a summary stands for the user's message. The last call is at step 4."""
    steps = [*before, *work(4 - len(before)), exchange("submit_form", arguments, result)]
    messages = [*run(*steps, task=f"Fill in the form. {told}"), assistant("That is all.")]
    short = user(f"Summary of the conversation so far: fill in the form. {summary}")
    session = Session.from_calls(calls_of(messages, lambda request, n: [short, *request[3:]] if n >= 2 else request))
    return [each for each in attribute(session, failed=failed) if each.kind == "lost_fact"]


@pytest.mark.parametrize(
    ("told", "arguments", "error", "lost"),
    [
        (DATE, {"date": "2027-03-21"}, "Error: closed on that date", "date March 14, 2027"),
        (DATE, {"arrival": "2026-01-01T10:00:00"}, "Error: arrival has passed", "date March 14, 2027"),
        (DATE, {}, "Error: date is required", "date March 14, 2027"),
        ("We come at 7:30 pm.", {"time": "18:00"}, "Error: closed at that time", "time 7:30 pm"),
        (AMOUNT, {"amount": 500}, "Error: the amount is not the invoice's", "amount $482.50"),
        (STREET, {"to": "123 Main St"}, "Error: address not found", "address 14 Birch Lane"),
        (STREET, {"address": "unknown"}, "Error: address not found", "address 14 Birch Lane"),
    ],
)
def test_the_summary_that_dropped_it_is_named(told, arguments, error, lost):
    [cause] = causes(told, arguments, error)
    assert (cause.reason, cause.confidence) == (
        f"The summary at step 2 dropped the {lost}, which step 4 needed.",
        "traced",
    )
    assert [fact.step for fact in cause.chain] == [0, 2, 4, 4]


def test_without_an_error_about_it_the_link_is_only_likely():
    [wrong] = causes(AMOUNT, {"amount": 500}, "Done.", failed=True)
    [unrelated] = causes(AMOUNT, {"amount": 500}, "Error: declined")
    assert (wrong.step, wrong.confidence, unrelated.confidence) == (2, "likely", "likely")


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ({"date": "2027-03-14"}, {}),
        ({"date": "2027-03-21"}, {"summary": "They come on 2027-03-14."}),
        ({"date": "2027-03-21"}, {"before": [*work(3), exchange("list_days", {}, "Free: 21 March")]}),
        ({"date": "2027-03-21"}, {"before": [exchange("book_train", {"on": "14 March"}, "Booked.")]}),
        ({"date": "2027-03-21", "start_date": "2027-03-14"}, {}),
    ],
    ids=["got right", "kept in other words", "taken from a tool", "already used", "used beside it"],
)
def test_a_rewrite_that_did_no_harm_is_not_blamed(arguments, options):
    assert causes(DATE, arguments, "Error: closed on that date", **options) == []
