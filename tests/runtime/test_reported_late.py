from datetime import UTC, datetime, timedelta

from ctxhealth import Monitor, Session, sql
from transcripts import exchange, user


def test_a_session_whose_content_was_hidden_is_not_healthy():
    with Monitor().run("s") as run:
        run.model_call([], content_hidden=True).returned(None, usage={"input_tokens": 9, "output_tokens": 1})
    assert sql("SELECT input_tokens, health_score FROM sessions").fetchall() == [(9, None)]
    assert Session.load("s").health_score is None


def test_a_call_reported_once_it_is_over_keeps_its_times():
    began = datetime.now(UTC) - timedelta(hours=1)
    with Monitor().run("s") as run:
        run.model_call([user("Hello.")], started_at=began).returned("Hi.")
    [step] = Session.load("s").steps
    assert abs(step.started_at - began) < timedelta(milliseconds=1)
    assert step.duration_ms >= 3_600_000


def test_a_result_that_only_the_next_agent_is_sent_is_recorded():
    call, result = exchange("hand_over", {}, "Billing has it.")
    with Monitor().run("s") as run:
        run.model_call([user("Refund me.")], agent="triage").returned(call)
        run.model_call([user("Refund me."), call, result], agent="billing").returned("Done.")
    assert sql("SELECT step, result FROM tool_calls").fetchall() == [(0, "Billing has it.")]


def test_a_failed_call_keeps_what_was_billed():
    with Monitor().run("s") as run:
        run.model_call([user("Hello.")]).failed(ValueError("cut short"), usage={"input_tokens": 9, "output_tokens": 4})
    assert sql("SELECT output_tokens, error FROM steps").fetchall() == [(4, "ValueError: cut short")]
