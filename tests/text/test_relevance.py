import os
import subprocess
import sys

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxhealth
from ctxhealth.model.errors import InputError
from ctxhealth.text import embedding
from ctxhealth.text.embedding import as_embedder
from ctxhealth.text.relevance import Document, Ranker
from embedding_server import by_topic, embedding_server

TEXTS = ["Pay the invoice", "Tomorrow's weather", "Restart the printer"]


def best(texts, query, **options):
    scores = Ranker(texts, **options).scores(query)
    assert scores.count(1.0) == 1
    return texts[scores.index(1.0)]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("refunding", "Refunds take five days"),
        ("user", "getUserById"),
        ("youtube", "YouTube"),
        ("url", "parseURLs"),
        ("bought", "buy"),
        ("cafe", "Café"),
        ("Жизнь", "«жизнь»"),
        ("明天的天气怎么样", "查询天气预报"),
        ("मौसम", "आज का मौसम"),
        ("save", "write_record"),
        ("calender", "calendar"),
        ("48213", "case #48213."),
    ],
)
def test_forms_of_a_word_match(query, text):
    assert Ranker([*TEXTS, text]).scores(query) == [0, 0, 0, 1]


def test_function_words_match_nothing():
    assert Ranker(TEXTS).scores("what is the") == [0, 0, 0]


def test_a_rare_word_outweighs_a_common_one():
    assert best(["ticket open", "ticket closed", "ticket late", "zebra late"], "ticket zebra") == "zebra late"


def test_the_word_itself_beats_a_rarer_equivalent():
    scores = Ranker(["erase"] + ["delete"] * 50).scores("delete")
    assert 0 < scores[0] < scores[1]


def test_the_words_that_frame_a_request_count_for_little():
    assert best(["help", "printer"], "help me with the printer") == "printer"


def test_a_title_counts_most_and_details_least():
    fields = [Document("tax", "b", "c"), Document("x", "tax", "c"), Document("x", "b", "tax")]
    title, body, details = Ranker(fields).scores("tax")
    assert title > body > details > 0


@settings(max_examples=60)
@given(
    st.lists(st.text(st.characters(), max_size=20), max_size=5), st.text(st.characters(), max_size=20), st.booleans()
)
def test_any_text_gets_a_score_in_range_whatever_its_place(texts, query, embeds):
    embedder = by_topic if embeds else None
    scores = Ranker(texts, embedder=embedder).scores(query)
    assert len(scores) == len(texts)
    assert all(0 <= score <= 1 for score in scores)
    assert Ranker(texts[::-1], embedder=embedder).scores(query) == scores[::-1]


def test_scores_are_the_same_in_any_process():
    code = (
        "from ctxhealth.text.relevance import Ranker;"
        "print(Ranker(['make a report', 'build reports, add rows', 'produce']).scores('create report rows'))"
    )
    runs = {subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"}
    assert len(runs) == 1


def test_an_embedder_finds_what_shares_no_word():
    assert best(TEXTS, "umbrella", embedder=by_topic) == "Tomorrow's weather"


def test_words_still_tell_apart_what_an_embedder_cannot():
    assert best(["invoice A17", "invoice B52"], "invoice B52", embedder=by_topic) == "invoice B52"


def test_a_text_is_embedded_once_and_a_blank_one_never():
    seen = []
    embedder = as_embedder(lambda texts: seen.extend(texts) or by_topic(texts))
    for _ in range(2):
        assert Ranker(["rain", " ", "rain"], embedder=embedder).scores("umbrella") == [1, 0, 1]
    assert seen == ["rain", "umbrella"]


@pytest.mark.parametrize(
    "broken",
    [
        lambda texts: 1 / 0,
        lambda texts: None,
        lambda texts: [[1.0]],
        lambda texts: [[float("nan")] for _ in texts],
        lambda texts: [[1.0] * len(text) for text in texts],
        lambda texts: [[] for _ in texts],
        lambda texts: texts,
    ],
)
def test_a_failing_embedder_leaves_words_to_decide_and_is_logged_once(broken, own_faults, caplog):
    for _ in range(2):
        assert Ranker(TEXTS, embedder=broken).scores("printer") == [0, 0, 1]
    assert len(caplog.records) == 1
    own_faults.clear()


@pytest.mark.parametrize(("rest", "recovers"), [(60, False), (0, True)])
def test_an_embedder_is_tried_again_only_after_a_rest(rest, recovers, monkeypatch, own_faults):
    monkeypatch.setattr(embedding, "REST_SECONDS", rest)
    answers = iter([None, by_topic, by_topic])
    ranker = Ranker(TEXTS, embedder=lambda texts: next(answers)(texts))
    assert not any(ranker.scores("umbrella"))
    assert any(ranker.scores("umbrella")) == recovers
    own_faults.clear()


def test_an_openai_client_embeds_in_batches_and_is_not_recorded():
    texts = [*TEXTS, *(f"filler {number}" for number in range(40))]
    with embedding_server() as (url, requests):
        client = ctxhealth.wrap(openai.OpenAI(base_url=url, api_key="unused"))
        assert best(texts, "umbrella", embedder=client) == "Tomorrow's weather"
        assert best(TEXTS, "money", embedder=(client, "mine")) == "Pay the invoice"
    sent = [(each["model"], len(each["input"])) for each in requests]
    assert sent == [*(("text-embedding-3-small", size) for size in (32, 11, 1)), ("mine", 3), ("mine", 1)]
    assert ctxhealth.sql("FROM steps").fetchall() == []


def test_a_providers_error_is_logged_without_the_text(own_faults, caplog):
    with embedding_server(status=401) as (url, _):
        assert best(TEXTS, "printer", embedder=openai.OpenAI(base_url=url, api_key="unused")) == TEXTS[2]
    assert "AuthenticationError" in caplog.text
    assert "invoice" not in caplog.text
    own_faults.clear()


async def embed_later(texts):
    return by_topic(texts)


@pytest.mark.parametrize("given", ["a-model", openai.OpenAI, embed_later, openai.AsyncOpenAI(api_key="unused"), (1, 2)])
def test_what_cannot_embed_is_refused_at_once(given):
    with pytest.raises(InputError, match=r"^embedder: expected"):
        Ranker(TEXTS, embedder=given)
