"""The kinds that concern tokens and money."""

import re

from ctxhealth import ModelSpec, Settings, scan
from transcripts import assistant, calls_of, exchange, found, found_in_calls, run, system, user, work

DONE = [assistant("Done.")]


def prose(seed, sentences):
    return "\n".join(f"Line {n} of report {seed} is about the depot and its parcels." for n in range(sentences))


def tool(name):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}


def long_run(count=4, sentences=150):
    return [
        system("Be brief.\nToday is Monday.\nBe kind."),
        *run(*(exchange("read", {"n": n}, prose(n, sentences)) for n in range(count)), DONE),
    ]


def number_before(words, text):
    return int(re.search(rf"([\d,]+) {words}", text)[1].replace(",", ""))


def test_a_change_of_tool_order_breaks_the_cache():
    def body(sent, step):
        return {"model": "gpt-4o", "messages": sent, "tools": [tool("read"), tool("list")][:: -1 if step == 4 else 1]}

    [finding] = found_in_calls(calls_of(long_run(), body), "cache_break")
    assert (finding.severity, finding.step) == ("info", 4)
    assert "the order of its tools" in finding.summary
    tokens = number_before("tokens after", finding.summary)
    assert abs(tokens - scan(long_run()[:-2]).tokens) < 100
    assert f"${tokens * (2.5 - 1.25) / 1e6:.4f}" in finding.summary


def test_one_early_system_line_breaks_the_cache():
    def tuesday(sent, step):
        return [system(sent[0]["content"].replace("Monday", "Tuesday")), *sent[1:]] if step == 4 else sent

    [finding] = found_in_calls(calls_of(long_run(), tuesday), "cache_break")
    assert "message 0 (system), line 2" in finding.summary
    assert finding.evidence == "before: Today is Monday.\nafter: Today is Tuesday."
    assert "$" not in finding.summary


def test_two_requests_that_differ_in_one_line_of_a_long_prompt():
    calls = [([system(f"It is {hour}:00.\n{prose(0, 200)}"), user("Hello?")], assistant("Hi.")) for hour in (9, 10)]
    assert number_before("tokens after", found_in_calls(calls, "cache_break")[0].summary) > 2_000


def test_clearing_one_old_result_on_each_turn_weighs_freed_against_invalidated():
    def clear(sent, step):
        return [
            each | {"content": "[cleared]"} if each["role"] == "tool" and at < len(sent) - 10 else each
            for at, each in enumerate(sent)
        ]

    info, warning = found_in_calls(calls_of(long_run(12), clear), "cache_break")
    assert (info.episode, warning.severity) == (warning.episode, "warning")
    assert number_before("tokens after", warning.summary) > 3 * number_before(r"tokens\.", warning.summary) > 0


def test_growth_and_short_requests_break_nothing():
    assert not found_in_calls(calls_of(long_run()), "cache_break")
    assert not found_in_calls(calls_of(run(*work(9)), lambda sent, _: [sent[0], *sent[1:][-4:]]), "cache_break")


def windowed(size):
    return Settings(models={"house": ModelSpec(context_window=size)})


def reported(tokens, reserve):
    body = {"model": "house", "max_tokens": reserve, "messages": long_run(1)[:-1]}
    response = {"choices": [{"message": DONE[0]}], "usage": {"prompt_tokens": tokens, "completion_tokens": 2}}
    return found_in_calls([(body, response)], "overflow_risk", settings=windowed(15_000))


def test_input_and_reserve_over_the_window_name_the_largest_part():
    [finding] = reported(12_970, 2_048)
    assert (finding.severity, finding.message_index) == ("critical", 3)
    assert "12,970 tokens, with 2,048 kept for the reply, exceeds the window of 15,000" in finding.summary
    assert "largest part is tool results" in finding.summary
    assert not reported(12_970, 100)


def test_tool_schemas_count():
    tools = [{"name": "read", "description": prose(0, 200)}]
    assert not found([user("Hello.")], model="house", settings=windowed(2_000))
    assert "tool schemas" in found([user("Hello.")], tools=tools, model="house", settings=windowed(2_000))[0].summary


def test_an_unknown_window_is_no_risk():
    assert not found(long_run(40), "overflow_risk")


def test_the_risk_is_cleared_when_the_context_shrinks():
    def body(sent, step):
        return {"model": "house", "messages": sent if step < 4 else [*sent[:2], *sent[-2:]]}

    [finding] = found_in_calls(calls_of(long_run(), body), "overflow_risk", settings=windowed(7_000))
    assert (finding.step, finding.cleared_at_step) == (3, 4)


def test_a_large_result_is_info_until_it_takes_a_large_share():
    messages = long_run(1, 500)
    [finding] = found(messages, "oversized_result")
    assert (finding.severity, finding.step, finding.message_index) == ("info", 0, 3)
    assert found(messages, "oversized_result", model="house", settings=windowed(20_000))[0].severity == "warning"
    assert found_in_calls(calls_of(messages), "oversized_result")[0].message_index == 2


def test_duplicates_are_info_until_they_waste_a_large_share():
    def twice(sentences):
        return run(*(exchange(name, {}, f"From {name}:\n\n{prose(0, sentences)}") for name in ("wiki", "drive")))

    assert [(each.severity, each.step) for each in found(twice(40), "duplicate_content")] == [("info", 1)]
    assert [each.severity for each in found(twice(500), "duplicate_content")] == ["warning"]
    assert not found(long_run(), "duplicate_content")
