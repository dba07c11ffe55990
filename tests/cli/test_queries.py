import json

import pytest

from ctxhealth import Monitor, Session, SessionNotFoundError, report
from transcripts import assistant, calls_of, exchange, run, work

USAGE = {"prompt_tokens": 1_000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 400}}


def record(session_id, messages, model="gpt-4o"):
    with Monitor().run(session_id) as root:
        for request, reply in calls_of([*messages, assistant("Done.")]):
            root.model_call(request, {"model": model}).returned(reply, usage=USAGE)


@pytest.fixture
def recorded():
    record("job-stuck", run(*(exchange("query", {}, "3 rows \x1b[2J") for _ in range(6))))
    record("job-fine", run(*work(1)), model="house-model")


def test_sessions_come_newest_first(cli, recorded):
    _, fine, stuck = cli("sessions").out.splitlines()
    assert fine.split()[0::3] == ["job-fine", "2"]
    assert stuck.endswith("60 poisoned")
    [row] = json.loads(cli("sessions", "--json", "--limit", 1).out)
    assert (row["session_id"], row["cost_usd"], row["health_score"]) == ("job-fine", None, 100)


def test_show_takes_the_start_of_an_id_or_else_the_newest(cli, recorded):
    assert "critical loop at step 5" in cli("show", "job-s").out
    assert json.loads(cli("show", "--json").out)["session_id"] == "job-fine"


def test_show_prints_what_one_step_was_sent(cli, recorded):
    out = cli("show", "job-stuck", "--step", 1).out
    assert "[2] tool\n  3 rows \\x1b[2J\n[3] assistant (the reply)" in out
    assert len(json.loads(cli("show", "job-stuck", "--step", 1, "--json").out)["request"]) == 3


def test_sql(cli, recorded):
    query = (
        "SELECT kind, count(*) AS n, 1.5 AS n, 'nan'::DOUBLE AS x, DATE '2026-01-02' AS day FROM findings GROUP BY 1"
    )
    assert json.loads(cli("sql", "--json", query).out) == [
        {"kind": "loop", "n": 2, "n:1": 1.5, "x": None, "day": "2026-01-02"}
    ]
    assert cli("sql", "-", stdin=b"SELECT DISTINCT result FROM tool_calls WHERE tool = 'query'").out.endswith(
        "\\x1b[2J\n"
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["show", "job"], "2 sessions start with it"),
        (["show", "other"], "no session 'other'"),
        (["show", "job-fine", "--step", 9], "its last is 1"),
        (["sql", "SELECT * FROM nowhere"], "nowhere"),
        (["sql", "DROP VIEW steps"], "read-only"),
        (["sql", ""], "expected one statement"),
        (["sessions", "--store", "no-such-folder"], "no such store"),
        (["sessions", "--store", "~no-such-user/x"], "store: "),
        (["sessions", "--store", "x" * 300], "no such store"),
        (["sessions", "--store", "redis://user:hunter2@localhost"], "a store for redis:// addresses"),
    ],
)
def test_mistakes_get_one_line(cli, recorded, arguments, complaint):
    code, out, err = cli(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert complaint in err


def test_reading_creates_no_store(cli, store):
    assert "No sessions" in cli("sessions").out
    assert "nothing recorded yet" in cli("doctor").out
    assert "Nothing has been recorded" in str(report(store=store))
    assert not store.exists()


def test_doctor(cli, recorded, store):
    facts = json.loads(cli("doctor", "--json").out)
    assert (facts["tokenizer"], facts["store"]["location"], facts["store"]["steps"]) == ("o200k_base", str(store), 9)
    assert "langchain" in [each["name"] for each in facts["frameworks"]]
    (store / "history.duckdb").write_bytes(b"not a database" * 1_000)
    code, out, _ = cli("doctor")
    assert (code, "cannot be read" in out) == (2, True)


def test_report_adds_up_and_says_what_is_unpriced(recorded):
    summary = report()
    assert (summary.sessions, summary.steps, summary.input_tokens, summary.cached_tokens) == (2, 9, 9_000, 3_600)
    assert summary.cost_usd == pytest.approx(7 * (600 * 2.5 + 400 * 1.25 + 10 * 10) / 1e6)
    assert "without 2 unpriced steps" in str(summary)
    assert "Session job-stuck: health 60/100\ncritical loop" in str(summary)
    assert json.loads(json.dumps(summary.to_dict()))["health_scores"] == {"job-stuck": 60, "job-fine": 100}


def test_report_follows_this_process_to_its_store(tmp_path):
    with Monitor(store=tmp_path / "other").run() as root:
        root.model_call(run()).failed(TimeoutError("too slow"))
    assert f"1 failed step in {tmp_path / 'other'}" in str(report())
    session = Session.load(root.session_id, store=tmp_path / "other")
    assert "(1 failed)" in str(session)
    assert "too slow" in session.recommendation


def test_a_secret_is_masked_where_a_tool_echoes_it(cli):
    password = "Xk29" + "fLq81zRw"
    record("login", run(*(exchange("login", {"password": password}, f"Could not use {password}") for _ in range(3))))
    for view in ("messages", "tool_calls", "findings"):
        out = cli("sql", f"FROM {view}").out
        assert "Could not use [secret:" in out
        assert password not in out


def test_report_of_one_session(recorded):
    assert (report("job-fine").steps, report("job-fine").cost_usd) == (2, None)
    with pytest.raises(SessionNotFoundError):
        report("job")
