from concurrent.futures import ThreadPoolExecutor

import pytest

import ctxhealth
from ctxhealth import InputError, Session
from ctxhealth.testing import assert_healthy
from integrations.openai.client_support import Chat, assistant, user
from loopback import Loopback
from scenarios import HEALTHY, TASK, asks, script_of, stock

LOOP = [asks(("stock", "bolts"))] * 4


def record(turns, **options):
    """Runs a tool loop, and returns its last request's messages."""
    api, history = Chat(), [user(TASK)]
    with Loopback(script_of(*turns)) as server, ctxhealth.wrap(api.client(server), **options) as client:
        while more := api.follow(client.chat.completions.create(**api.request(history, [stock])), [stock]):
            history += more
    return history


def test_every_kind_of_subject_fails_on_a_loop_and_passes_without():
    with ctxhealth.session("good"):
        good = record(HEALTHY)
    for subject in (None, "good", Session.load("good"), good):
        assert_healthy(subject)
    with ctxhealth.session("bad"):
        bad = record(LOOP)
    for subject in (None, "bad", Session.load("bad"), bad):
        with pytest.raises(AssertionError, match=r"not healthy: 90/100\nwarning loop at step 2(?s:.*)Next: "):
            assert_healthy(subject)


def test_a_kind_can_be_allowed_or_a_lower_score_accepted():
    record(LOOP)
    assert_healthy(allow=["loop"])
    assert_healthy(allow="loop", min_score=100)
    assert_healthy(min_score=90)
    with pytest.raises(AssertionError, match="90/100, below 91"):
        assert_healthy(min_score=91, allow=["repeated_error"])


def test_the_session_is_found_in_the_store_that_it_went_to(tmp_path):
    record(LOOP, store=tmp_path / "elsewhere")
    with pytest.raises(AssertionError, match="loop"):
        assert_healthy()


def test_nothing_observed_is_not_healthy():
    with ctxhealth.session("empty"):
        for subject in (None, "unknown", [], Session.from_messages([])):
            with pytest.raises(AssertionError, match="Nothing was observed"):
                assert_healthy(subject, min_score=0)
    with ThreadPoolExecutor(1) as fresh, pytest.raises(AssertionError, match="no session has run"):
        fresh.submit(assert_healthy).result()


def test_a_score_out_of_range_is_refused():
    with pytest.raises(InputError, match="min_score"):
        assert_healthy([user("Hi."), assistant("Hello.")], min_score=101)
