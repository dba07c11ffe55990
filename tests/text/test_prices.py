import pytest

from ctxhealth import ModelSpec
from ctxhealth.model.step import Usage
from ctxhealth.text.prices import model_facts

PLAIN = Usage(input_tokens=10_000, output_tokens=100)


def cost(model, usage=PLAIN, provider=None, **overrides):
    return model_facts(model, provider=provider, overrides=overrides).cost(usage)


def test_a_dated_name_has_its_own_price_and_not_its_bigger_siblings():
    assert cost("gpt-4o-mini-2024-07-18") == cost("gpt-4o-mini") == pytest.approx(10_000 * 0.15e-6 + 100 * 0.6e-6)
    assert cost("gpt-4o") > 10 * cost("gpt-4o-mini")


def test_cached_tokens_cost_less_and_writing_them_costs_more():
    read = Usage(input_tokens=10_000, cached_tokens=9_000, output_tokens=100)
    written = Usage(input_tokens=10_000, cache_write_tokens=9_000, output_tokens=100)
    assert cost("claude-sonnet-4-5", read) < cost("claude-sonnet-4-5") < cost("claude-sonnet-4-5", written)


def test_what_is_unknown_is_none():
    assert cost("house-model") is None
    assert cost("gpt-4o", Usage()) is None
    assert model_facts("house-model", overrides={}).context_window is None


def test_overrides_come_first_and_field_by_field():
    usage = Usage(input_tokens=3_000_000, cached_tokens=1_000_000, output_tokens=1_000_000)
    assert cost("house", usage, house=ModelSpec(input_price=2, cached_price=1, output_price=10)) == 15
    facts = model_facts("gpt-4o", overrides={"gpt-4o": ModelSpec(context_window=9_000)})
    assert (facts.context_window, facts.cost(PLAIN)) == (9_000, cost("gpt-4o"))
    assert model_facts("gpt-4o", overrides={}).context_window == 128_000


def test_another_makers_model_behind_the_openai_client():
    assert cost("claude-sonnet-4-5", provider="openai") == cost("claude-sonnet-4-5")
