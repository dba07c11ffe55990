import threading
from pathlib import Path

import pytest
import tiktoken

from ctxhealth import scan
from ctxhealth.text import vocabulary
from ctxhealth.text.estimate import estimate_tokens
from ctxhealth.text.vocabulary import HIGH_ESTIMATE, resolve_tokenizer
from transcripts import user


@pytest.mark.parametrize(("model", "name"), [("gpt-4", "cl100k_base"), ("gpt-4o", "o200k_base"), ("x", "o200k_base")])
def test_counts_are_tiktokens(vocabularies, model, name):
    text = "Größe: 12 345 <|endoftext|> 你好"
    tokenizer = resolve_tokenizer(model=model)
    assert (tokenizer.name, tokenizer.count(text)) == (name, len(tiktoken.get_encoding(name).encode_ordinary(text)))


def test_a_million_spaces_and_a_lone_surrogate_are_counted(vocabularies):
    assert resolve_tokenizer().count(" " * 1_000_000 + "\ud800") > 1_000


def test_the_estimate_is_near_and_the_fallback_errs_high(vocabularies):
    text = Path(__file__).read_text(encoding="utf-8")
    true = resolve_tokenizer().count(text)
    assert 0.85 * true < estimate_tokens(text) < 1.15 * true
    assert HIGH_ESTIMATE.count(text) > true


def test_a_download_that_hangs_gives_way_to_a_named_estimate(monkeypatch, own_faults):
    release = threading.Event()
    monkeypatch.setattr(tiktoken, "get_encoding", lambda name: release.wait())
    monkeypatch.setattr(vocabulary, "LOAD_SECONDS", 0.01)
    assert vocabulary._load.__wrapped__("o200k_base").name == "estimate"
    release.set()
    assert "estimates" in own_faults.popitem()[0]


def test_framing_and_schemas_count_and_media_is_bounded():
    def words(text):
        return len(text.split())

    tool = {"type": "function", "function": {"name": "look", "description": "word " * 100}}
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 4_000_000}}
    bare = scan([user("two words")], tokenizer=words)
    assert (bare.tokens, bare.tokenizer) == (2 + 4 + 3, "words")
    assert scan([user("two words")], tools=[tool], tokenizer=words).tokens > bare.tokens + 100
    assert 500 < scan([user([picture])]).tokens < 2_000
