import base64
import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth import InputError, Settings
from ctxhealth.formats.traces.otlp import spans_in
from ctxhealth.formats.traces.spans import traces_of
from ctxhealth.sessions.traces import last_context, merged, session_of_trace
from traces import chat, looping_spans, otlp, read_spans, said, span

ASK, ANSWER = said("user", "Any jam?"), said("assistant", "No.")
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.model_name": "gpt-4o",
    "llm.token_count.prompt": 90,
    "llm.token_count.prompt_details.cache_read": 40,
    "llm.token_count.completion": 5,
    "llm.tools.0.tool.json_schema": '{"type": "function", "function": {"name": "look"}}',
    "llm.input_messages.0.message.role": "system",
    "llm.input_messages.0.message.contents.0.message_content.type": "text",
    "llm.input_messages.0.message.contents.0.message_content.text": "Be brief.",
    "llm.input_messages.1.message.role": "assistant",
    "llm.input_messages.1.message.tool_calls.0.tool_call.id": "c",
    "llm.input_messages.1.message.tool_calls.0.tool_call.function.name": "look",
    "llm.input_messages.1.message.tool_calls.0.tool_call.function.arguments": "{}",
    "llm.input_messages.2.message.role": "tool",
    "llm.input_messages.2.message.tool_call_id": "c",
    "llm.input_messages.2.message.content": "empty",
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": "No.",
}
INDEXED = {
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.usage.prompt_tokens": "90",
    "gen_ai.usage.cache_read_input_tokens": 40,
    "gen_ai.usage.completion_tokens": 5,
    "llm.request.functions.0.name": "look",
    "gen_ai.prompt.0.role": "system",
    "gen_ai.prompt.0.content": '[{"type": "text", "text": "Be brief."}]',
    "gen_ai.prompt.1.role": "assistant",
    "gen_ai.prompt.1.tool_calls.0.id": "c",
    "gen_ai.prompt.1.tool_calls.0.name": "look",
    "gen_ai.prompt.1.tool_calls.0.arguments": "{}",
    "gen_ai.prompt.2.role": "tool",
    "gen_ai.prompt.2.tool_call_id": "c",
    "gen_ai.prompt.2.content": "empty",
    "gen_ai.completion.0.content": "No.",
}
STRUCTURED = {
    "gen_ai.operation.name": "chat",
    "gen_ai.response.model": "gpt-4o",
    "gen_ai.usage.input_tokens": 90,
    "gen_ai.usage.cache_read.input_tokens": 40,
    "gen_ai.usage.output_tokens": 5,
    "gen_ai.tool.definitions": [{"type": "function", "name": "look"}],
    "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
    "gen_ai.input.messages": [
        said("assistant", {"type": "tool_call", "id": "c", "name": "look", "arguments": {}}),
        said("user", {"type": "tool_call_response", "id": "c", "response": "empty"}),
    ],
    "gen_ai.output.messages": [ANSWER],
}


def steps(*spans):
    [trace] = read_spans(*spans)
    return session_of_trace(trace, Settings()).steps


@pytest.mark.parametrize("attributes", [OPENINFERENCE, INDEXED, STRUCTURED])
def test_each_convention_gives_the_same_step(attributes):
    [step] = steps(span(attributes))
    assert [*map(str, step.request)] == ["system: Be brief.", "assistant: look({})", "tool: empty"]
    assert step.request[2].tool_results[0].call_id == step.request[1].tool_calls[0].id == "c"
    assert (step.reply.text, step.model, step.tools[0].name, step.duration_ms) == ("No.", "gpt-4o", "look", 500)
    assert (step.usage.input_tokens, step.usage.cached_tokens, step.usage.output_tokens) == (90, 40, 5)
    assert step.cost_usd > 0
    assert not step.partial


def test_listed_messages_are_in_numeric_order():
    listed = {f"llm.input_messages.{n}.message.content": str(n) for n in reversed(range(12))}
    [step] = steps(span({"openinference.span.kind": "LLM", **listed}))
    assert [each.text for each in step.request] == [*map(str, range(12))]


def test_dropped_attributes_make_a_step_partial_unless_the_body_is_there():
    body = {"input.value": json.dumps({"messages": [{"role": "user", "content": "All of it."}]})}
    [cut], [whole] = (steps(span(OPENINFERENCE | more, droppedAttributesCount=3)) for more in ({}, body))
    assert (cut.partial, cut.tools) == (True, None)
    assert (whole.partial, whole.request[0].text) == (False, "All of it.")


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"gen_ai.input.messages": json.dumps([ASK])[:20]},
        {"gen_ai.input.messages": [said("user", {"type": "text"})]},
        {"llm.input_messages.0.message.content": "__REDACTED__", "input.value": "__REDACTED__"},
    ],
)
def test_hidden_content_is_unknown_and_not_healthy(attributes):
    [trace] = read_spans(span({"gen_ai.operation.name": "chat", **attributes}))
    session = session_of_trace(trace, Settings())
    assert (len(session.steps), session.health_score) == (1, None)


def test_a_call_traced_at_two_levels_is_one_step():
    agent = span({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "clerk", "session.id": "shop"})
    outer = chat([ASK], ANSWER, parent=agent)
    inner = chat([said("user", "As sent.")], ANSWER, parent=outer)
    bare = span({"gen_ai.request.model": "gpt-4o"}, parent=inner)
    embedding = span({"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "e"}, parent=agent)
    [trace] = read_spans(bare, inner, inner, outer, embedding, agent)
    [call] = trace.calls
    assert (trace.session_id, call.step.agent, call.step.request[0].text) == ("shop", "clerk", "As sent.")


def test_a_sub_agent_is_not_the_last_context():
    main = chat([ASK], ANSWER)
    tool = span({"gen_ai.operation.name": "execute_tool"})
    [trace] = read_spans(main, tool, chat([said("user", "Count jars.")], ANSWER, parent=tool))
    assert [each["content"] for each in last_context(trace)["messages"]] == ["Any jam?", "No."]


def test_traces_without_a_session_stay_apart():
    assert [each.session_id[-1] for each in read_spans(chat([ASK], ANSWER), chat([ASK], ANSWER, trace=2))] == ["1", "2"]


def test_calls_side_by_side_are_not_taken_for_a_rewrite():
    def lost(seconds):
        first = chat([said("system", "Never reorder stock."), ASK], ANSWER, seconds=seconds)
        [trace] = read_spans(first, chat([ASK, said("user", "And honey?")], ANSWER))
        return [each.kind for each in session_of_trace(trace, Settings()).findings]

    assert (lost(0.5), lost(5)) == (["lost_instruction"], [])


@pytest.mark.parametrize(("task", "kinds"), [(said("user", "Count the jars."), set()), (ASK, {"lost_instruction"})])
def test_an_unnamed_agent_with_its_own_prompt_and_task_is_another_agent(task, kinds):
    both = said("user", "Go ahead.")
    first = chat([said("system", "Never reorder stock."), ASK, both], ANSWER)
    [trace] = read_spans(first, chat([said("system", "You count things."), task, both], ANSWER))
    assert {each.kind for each in session_of_trace(trace, Settings()).findings} == kinds


def test_a_failure_keeps_its_type_and_text():
    raised = span({"exception.type": "openai.BadRequestError", "exception.message": "No."})["attributes"]
    failed = span(
        STRUCTURED, status={"code": "STATUS_CODE_ERROR"}, events=[{"name": "exception", "attributes": raised}]
    )
    assert steps(failed)[0].error == "BadRequestError: No."


def test_envelopes_and_ids_in_each_spelling():
    one = chat([ASK], ANSWER)
    encoded = one | {key: base64.b64encode(bytes.fromhex(one[key])).decode() for key in ("traceId", "spanId")}
    tempo = {"batches": [{"instrumentationLibrarySpans": [{"spans": [one]}]}]}
    for data in (otlp(one), [otlp(encoded), {"resourceLogs": []}], tempo, {"trace": otlp(one)}):
        assert [(each.trace_id, each.id) for each in spans_in(data)] == [(one["traceId"], one["spanId"])]


def test_a_span_that_is_its_own_parent_is_read():
    one = chat([ASK], ANSWER)
    assert len(steps(one | {"parentSpanId": one["spanId"]})) == 1


SPANS = [span(OPENINFERENCE), span(INDEXED), span(STRUCTURED), *looping_spans(1)]


@settings(max_examples=250)
@given(st.data())
def test_any_damage_gives_a_session_or_an_input_error(data):
    holder = damaged = otlp(*copy.deepcopy(SPANS))
    node = damaged["resourceSpans"][0]["scopeSpans"][0]["spans"]
    for _ in range(data.draw(st.integers(1, 14))):
        if isinstance(node, dict | list) and node:
            keys = range(len(node)) if isinstance(node, list) else [*node, *["attributes"] * 9 * ("attributes" in node)]
            holder, key = node, data.draw(st.sampled_from(keys))
            node = holder[key]
    holder[key] = data.draw(st.sampled_from([None, -1, 1e400, "", "[1]", "{}", [], [[]], {}, {"a": 1}, True]))
    try:
        traces = merged(traces_of(spans_in(damaged)))
    except InputError as error:
        assert error.place  # noqa: PT017
    else:
        assert sum(len(session_of_trace(trace, Settings()).steps) for trace in traces) >= 3
        assert all("messages" in last_context(trace) for trace in traces)
