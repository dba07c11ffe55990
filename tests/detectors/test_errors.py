from transcripts import assistant, exchange, found, parallel, run, user


def attempts(count, error="Error: seat {n}A is not available on this fare", start=0):
    return [exchange("book", {"seat": f"{n}A"}, error.format(n=n)) for n in range(start, start + count)]


def test_the_same_failure_with_varying_arguments():
    [finding] = found(run(*attempts(4)))
    assert (finding.kind, finding.severity, finding.step) == ("repeated_error", "warning", 3)
    assert "book" in finding.summary
    assert "seat 3A is not available" in finding.evidence


def test_it_worsens_to_critical_within_one_episode():
    first, second = found(run(*attempts(12)))
    assert (first.episode, second.severity) == (second.episode, "critical")


def test_an_error_that_echoes_its_argument_is_the_same_error():
    names = ["alpha", "beta", "gamma", "delta"]
    assert found(run(*(exchange("open", {"name": name}, f"Error: {name} is locked") for name in names)))


def test_other_tools_in_between_do_not_hide_it():
    steps = [step for n in range(4) for step in (*attempts(1, start=n), exchange("think", {"about": n}, "ok"))]
    assert found(run(*steps), "repeated_error")


def test_a_success_starts_the_count_again():
    assert not found(run(*attempts(2), exchange("book", {"seat": "9C"}, "Booked."), *attempts(2, start=2)))


def test_different_failures_are_progress():
    errors = ["Error: name is missing", "Error: card was declined", "Error: seat is taken", "Error: the flight is full"]
    assert not found(run(*(exchange("book", {"attempt": n}, error) for n, error in enumerate(errors))))


def test_parallel_calls_that_fail_together_are_one_attempt():
    assert not found(run(parallel(*(("book", {"seat": n}, "Error: booking is closed") for n in range(9)))))


def test_files_that_mention_errors_are_no_failures():
    source = "def parse(text):\n    if not text:\n        raise ValueError('error: empty')\n    return text  # {n}\n"
    assert not found(run(*attempts(9, source)))


def test_anthropics_error_flag():
    def attempt(n):
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": "book", "input": {"seat": n}}
        result = {"type": "tool_result", "tool_use_id": f"toolu_{n}", "content": "Sold out.", "is_error": True}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]

    assert found(run(*map(attempt, range(4))), "repeated_error")


def edits(results):
    return [
        step
        for n, text in enumerate(results)
        for step in (exchange("edit", {"n": n}, "ok"), exchange("test", {}, text))
    ]


def test_a_test_that_improves_after_each_edit_is_progress():
    assert not found(run(*edits(f"Error: {n} tests failed" for n in range(9, 1, -1))))


def test_a_test_that_no_edit_changes_is_given_longer():
    assert not found(run(*edits(["Error: 9 tests failed"] * 6)))
    assert [each.severity for each in found(run(*edits(["Error: 9 tests failed"] * 7)))] == ["warning"]


def test_separate_questions_may_have_the_same_refusal():
    assert not found(run(*([user(f"And seat {n}A?"), *attempts(1, start=n)[0], assistant("No.")] for n in range(6))))


def test_a_reference_without_digits_does_not_make_an_error_new():
    references = ["qwhzkd", "plmnbv", "xcrtyu", "zzkjhg"]
    assert found(run(*(exchange("open", {"n": n}, f"Access refused (ref {ref})") for n, ref in enumerate(references))))


def test_an_agent_that_writes_its_actions_as_text():
    turns = [
        [assistant(f"Action: book\nAction Input: {n}A"), user("Observation: Error: sales are closed")] for n in range(4)
    ]
    [finding] = found(run(*turns))
    assert finding.summary.startswith("book has failed")


def test_one_stuck_call_is_critical_once():
    findings = found(run(*(exchange("book", {}, "Error: closed") for _ in range(9))))
    assert [each.kind for each in findings if each.severity == "critical"] == ["loop"]


def test_records_of_failed_things_are_no_failed_calls():
    assert not found(run(*(exchange("get_payment", {"n": n}, {"id": n, "status": "failed"}) for n in range(9))))
