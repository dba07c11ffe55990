import socket

import pytest

from transcripts import exchange, found, parallel, run

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": SCHEMA}}]


def test_a_tool_that_was_not_offered():
    [finding] = found(run(exchange("get_wether", {"city": "Oslo"}, "4")), tools=TOOLS)
    assert (finding.kind, finding.severity, finding.step, finding.message_index) == ("unknown_tool", "warning", 0, 1)
    assert "may have meant get_weather" in finding.advice


@pytest.mark.parametrize(
    ("arguments", "complaint"), [({}, "required"), ({"city": 7}, "$.city"), ({"city": "A", "x": 1}, "'x'")]
)
def test_arguments_that_the_schema_rejects(arguments, complaint):
    [finding] = found(run(exchange("get_weather", arguments, "4")), tools=TOOLS)
    assert complaint in finding.evidence


def test_arguments_that_are_not_json():
    call, result = exchange("get_weather", {}, "4")
    call["tool_calls"][0]["function"]["arguments"] = '{"city": "Os'
    assert "not JSON" in found(run([call, result]), tools=TOOLS)[0].evidence


def test_a_mistake_is_one_episode_that_worsens_by_steps_and_not_by_parallel_calls():
    steps = [parallel(*(("forecast", {"day": 5 * n + k}, f"day {n}") for k in range(5))) for n in range(4)]
    assert [(each.step, each.severity) for each in found(run(*steps), tools=TOOLS)] == [(0, "warning"), (3, "critical")]


def test_nothing_is_said_of_a_good_call_or_of_tools_that_we_cannot_see():
    assert not found(run(exchange("get_weather", {"city": "Oslo"}, "4")), tools=TOOLS)
    assert not found(run(exchange("other", {}, "4")))
    assert not found(run(exchange("other", {}, "4")), tools=[*TOOLS, {"type": "tool_search"}])


@pytest.mark.parametrize("schema", [{"$ref": "http://localhost:9/schema.json"}, {"type": "nonsense"}])
def test_a_schema_that_cannot_be_applied_is_no_fault_and_is_never_fetched(schema, monkeypatch):
    lookups = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: lookups.append(address))
    assert not found(run(exchange("f", {}, "4")), tools=[{"name": "f", "input_schema": schema}])
    assert not lookups
