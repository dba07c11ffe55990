import json

import pytest

from ctxhealth import ContextPack
from pack_scenarios import STOCK

MANUAL = "Return goods within thirty days of delivery. " * 200


def compiled(rules="Be brief.", *, manual="stable", order="Order 17.", task="Help.", model="gpt-4o", **options):
    pack = ContextPack(model=model, **{"token_budget": 8_000, "reserved_output_tokens": 0} | options)
    pack.add(name="order", content=order)
    pack.add(name="rules", content=rules, kind="system", cache_policy="stable", required=True)
    pack.add(name="manual", content=MANUAL, cache_policy=manual)
    return pack.compile(task=task)


def kinds(plan):
    return [finding.kind for finding in plan.findings]


def test_the_prefix_is_the_stable_items(vocabularies):
    pack = compiled()
    plan = pack.cache_plan()
    assert (plan.items, plan.ends_at, plan.is_cacheable, kinds(plan)) == (("rules", "manual"), "order", True, [])
    assert plan.prefix_tokens == sum(each.tokens for each in pack.included[:2])
    # gpt-4o costs $2.50 for a million tokens, and half of that from the cache.
    assert plan.saving_usd == pytest.approx(plan.prefix_tokens * 1.25e-6)
    assert json.loads(json.dumps(plan.to_dict()))["items"] == ["rules", "manual"]
    assert "It ends at 'order'" in str(plan)
    assert compiled(tools=[STOCK]).cache_plan().prefix_tokens > plan.prefix_tokens
    assert compiled(model="home-made").cache_plan().saving_usd is None


def test_what_follows_the_prefix_breaks_nothing():
    first, second = compiled(), compiled(order="Order 18.", task="Other.")
    assert first.cache_plan().cache_key == second.cache_plan().cache_key
    assert kinds(second.cache_plan(previous=first)) == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"rules": "Be brief.\nBe kind."}, "message 0 (system), line 2, which was 'rules'"),
        ({"tools": [STOCK]}, "its tools"),
        ({"model": "gpt-4.1"}, "The model changed"),
        ({"token_budget": 200}, "which was 'manual'"),
    ],
)
def test_a_break_is_placed(change, said):
    plan = compiled(**change).cache_plan(previous=compiled())
    assert plan.cache_key != compiled().cache_plan().cache_key
    assert kinds(plan)[0] == "cache_break"
    assert said in plan.findings[0].summary


@pytest.mark.parametrize(
    ("rules", "raised"),
    [
        ("Now: 2031-04-05T10:11:12Z", True),
        ("Today is Friday, 5 April.", True),
        ("request_id: ab12cd34", True),
        ("Time out after 30 seconds. We open at 09:00:00.", False),
        ("The terms of 2031-04-05 apply.", False),
        ("Always quote the request id verbatim. Ask for the current date.", False),
    ],
)
def test_a_clock_in_the_prefix_is_reported(rules, raised):
    assert kinds(compiled(rules).cache_plan()) == ["volatile_prefix"] * raised


def test_a_prefix_that_is_short_or_at_the_budgets_mercy_is_reported():
    short = compiled(manual="dynamic").cache_plan()
    assert (kinds(short), short.is_cacheable, short.saving_usd) == (["short_prefix"], False, 0)
    assert kinds(compiled(token_budget=200).cache_plan()) == ["unsteady_prefix"]
