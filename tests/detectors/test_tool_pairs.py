from ctxhealth import Session
from transcripts import assistant, calls_of, exchange, found, found_in_calls, parallel, run, user, work


def two_calls():
    return parallel(("weather", {"city": "Oslo"}, "4"), ("weather", {"city": "Rome"}, "19"))


def test_a_trim_through_parallel_calls_names_the_call_and_the_step():
    messages = run(two_calls(), *work(2), [assistant("Done.")])
    calls = calls_of(messages, lambda request, step: request if step < 2 else [request[0], *request[3:]])
    [finding] = found_in_calls(calls)
    assert (finding.kind, finding.severity, finding.step, finding.message_index) == (
        "broken_tool_pair",
        "critical",
        2,
        1,
    )
    assert messages[3]["tool_call_id"] in finding.summary
    assert "removed at step 2" in finding.summary
    assert "Rome" in finding.evidence


def test_the_same_with_responses_items():
    asked = [{"type": "function_call", "call_id": id, "name": "weather", "arguments": "{}"} for id in ("c1", "c2")]
    outputs = [{"type": "function_call_output", "call_id": id, "output": "4"} for id in ("c1", "c2")]
    task = user("Compare the weather.")
    calls = [
        ([task], asked),
        ([task, *asked, *outputs], "Both 4."),
        ([task, asked[1], *outputs, assistant("Both 4.")], "Yes."),
    ]
    [finding] = found_in_calls(calls)
    assert (finding.kind, finding.step) == ("broken_tool_pair", 2)
    assert "'c1'" in finding.summary
    assert "removed at step 2" in finding.summary


def test_a_call_without_its_result():
    call, first, _ = two_calls()
    [finding] = found(run([call, first], *work(3)))
    assert (finding.step, finding.message_index) == (1, 1)
    assert call["tool_calls"][1]["id"] in finding.summary


def test_one_cut_is_one_finding():
    _, *results = two_calls()
    assert len(found(run(results, *work(3)))) == 1


def test_a_result_sent_twice():
    call, result = exchange("weather", {}, "4")
    [finding] = found(run([call, result, result]))
    assert "twice" in finding.summary


def test_a_transcript_may_end_on_a_call_but_a_request_may_not():
    call, first, _ = two_calls()
    assert not found(run([call]))
    assert not found(run([call, first]))
    assert found_in_calls([(run([call, first]), None)], "broken_tool_pair")


def test_a_lone_result_is_fine_while_the_server_holds_the_history():
    asked = [{"type": "function_call", "call_id": "c1", "name": "weather", "arguments": "{}"}]
    output = {"type": "function_call_output", "call_id": "c1", "output": "4"}
    first = {"input": [user("Never use Fahrenheit. What is the weather in Oslo?")]}
    session = Session.from_calls([(first, asked), ({"previous_response_id": "resp_1", "input": [output]}, "4.")])
    assert not session.findings
    assert [step.partial for step in session.steps] == [False, True]


def test_a_call_id_may_be_used_again():
    def reusing(n):
        call, result = exchange("read", {"page": n}, f"page {n}")
        call["tool_calls"][0]["id"] = result["tool_call_id"] = "call_0"
        return [call, result]

    assert not found(run(*map(reusing, range(4))))


def test_it_is_cleared_when_the_pair_is_whole_again():
    messages = run(*work(4), [assistant("Done.")])
    calls = calls_of(messages, lambda request, step: [request[0], *request[2:]] if step == 2 else request)
    [finding] = found_in_calls(calls)
    assert (finding.step, finding.cleared_at_step) == (2, 3)


def test_a_window_that_cuts_a_pair_at_every_step_is_one_episode():
    [finding] = found_in_calls(calls_of(run(*work(12)), lambda sent, _: [sent[0], *sent[1:][-5:]]), "broken_tool_pair")
    assert finding.cleared_at_step is None
