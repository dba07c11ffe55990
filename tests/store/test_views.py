import gc
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import ctxhealth
from ctxhealth import InputError, ModelSpec, Monitor, Session, SessionNotFoundError, Settings
from store.recording import answers, asks, assistant, chat, rows, run_script, user

MANUAL = (Path(__file__).parents[2] / "docs" / "store.md").read_text(encoding="utf-8")


@pytest.mark.every_store
def test_the_views_have_the_columns_that_the_manual_lists():
    documented = {}
    for view, section in re.findall(r"^### (\w+)\n(.*?)(?=^##)", MANUAL, re.M | re.S):
        documented[view] = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|([^|]*)\|", section, re.M)))
    actual = rows(
        "SELECT table_name, list(column_name ORDER BY ordinal_position) FROM information_schema.columns "
        "WHERE table_catalog = 'history' AND table_schema = 'main' GROUP BY ALL"
    )
    assert set(documented) == {
        *("sessions", "steps", "messages", "tool_calls", "findings", "interventions"),
        *("packs", "pack_items", "pack_steps"),
    }
    assert dict(actual) == documented


@pytest.mark.every_store
def test_the_manuals_example_runs():
    [example] = re.findall(r"```python\n(.*?)```", MANUAL, re.S)
    run_script(example)
    assert rows("SELECT session_id, steps FROM sessions") == [("demo", 1)]


@pytest.mark.every_store
def test_a_run_with_a_tool_fills_the_views():
    prices = Settings(models={"scripted": ModelSpec(input_price=1, output_price=2)})
    history, options = [user("Weather?")], {"model": "scripted"}
    with Monitor(framework="own", agent="guide", tags={"team": "a"}, settings=prices).run("s") as run:
        reply = asks("c1", "weather", {"city": "Oslo"})
        run.model_call(history, options).returned(reply, usage={"prompt_tokens": 1000, "completion_tokens": 500})
        run.tool_call("weather", {"city": "Oslo"}, call_id="c1").returned("Rain, and much else")
        run.model_call([*history, reply, answers("c1", "Rain")], options).failed(TimeoutError("slow"))
        run.tool_call("clock", {}).failed(OSError("stopped"))

    assert rows("SELECT step, input_tokens, output_tokens, cost_usd, error, message_count FROM steps") == [
        (0, 1000, 500, pytest.approx(0.002), None, 1),
        (1, None, None, None, "TimeoutError: slow", 3),
    ]
    assert rows("SELECT step, message_index, role, is_reply, content FROM messages") == [
        (0, 0, "user", False, "Weather?"),
        (0, 1, "assistant", True, ""),
        (1, 2, "tool", False, "Rain"),
    ]
    assert rows("SELECT step, position, tool, arguments, result, failed, error FROM tool_calls") == [
        (0, 0, "weather", '{"city": "Oslo"}', "Rain", False, None),
        (1, None, "clock", "{}", None, True, "OSError: stopped"),
    ]
    assert rows("SELECT framework, agent, model, steps, tool_calls, failed_steps, tags FROM sessions") == [
        ("own", "guide", "scripted", 2, 2, 1, ["team=a"])
    ]


@pytest.mark.every_store
def test_messages_and_tool_calls_come_in_order():
    for session_id in "ba":
        history = [user("Go")]
        with Monitor().run(session_id) as run:
            for number in range(30):
                history.append(asks(f"c{number}", "look", {"page": number}))
                run.model_call(history[:-1]).returned(history[-1])
                history += [answers(f"c{number}", f"page {number}")]
        rows("SELECT 1")
    for view, place in ("messages", "message_index"), ("tool_calls", "position"):
        found = rows(f"SELECT session_id, step, {place} FROM {view}")
        assert len(found) >= 60
        assert found == sorted(found)


def looping(session_id, rounds, *, tools=1, then_forget=False):
    history = [user("Find the order")]
    with Monitor().run(session_id) as run:
        for tool in range(tools):
            for number in range(rounds):
                reply = asks(f"c{tool}-{number}", f"find{tool}", {"order": 7})
                run.model_call(history).returned(reply)
                history += [reply, answers(f"c{tool}-{number}", "Nothing matches")]
        run.model_call(history).returned(assistant("Sorry"))
        if then_forget:
            run.model_call([history[0], assistant("Sorry"), user("Try by name")]).returned(assistant("Found"))


@pytest.mark.every_store
def test_sql_and_session_agree_on_health():
    chat("healthy")
    looping("warned", 3)
    looping("poisoned", 6)
    looping("cleared", 6, then_forget=True)
    looping("floored", 6, tools=3)
    with Monitor().run("unobserved") as run:
        run.tool_call("clock", {}).returned("noon")

    in_sql = {name: tuple(rest) for name, *rest in rows("SELECT session_id, health_score, is_poisoned FROM sessions")}
    loaded = [Session.load(name) for name in in_sql]
    assert in_sql == {each.id: (each.health_score, each.is_poisoned) for each in loaded}
    assert len(set(in_sql.values())) == 6


@pytest.mark.every_store
def test_results_come_as_rows_frames_and_arrow():
    chat("s", 3)
    result = ctxhealth.sql("SELECT step FROM steps WHERE step >= $least ORDER BY step DESC", {"least": 1})
    assert (result.fetchone(), result.fetchall(), result.fetchone()) == ((2,), [(1,)], None)
    assert result.df()["step"].tolist() == [2, 1]
    assert result.arrow().read_all().to_pydict() == {"step": [2, 1]}
    reader = ctxhealth.sql("FROM range(3000000)").arrow()
    gc.collect()
    assert reader.read_all().num_rows == 3_000_000


@pytest.mark.parametrize(
    "query",
    ["DESCRIBE steps", "EXPLAIN FROM steps", "SUMMARIZE steps", "PIVOT messages ON role USING count(*) GROUP BY step"],
)
def test_other_statements_that_read_work_too(query):
    chat("s")
    assert rows(query)


@pytest.mark.parametrize("query", ["", "FROM nowhere", "FROM db", "SELECT 1; SELECT 2", "DELETE FROM internal.steps"])
def test_a_bad_query_is_an_input_error_and_changes_nothing(query):
    chat("s")
    with pytest.raises(InputError, match=r"^query: "):
        ctxhealth.sql(query)
    assert rows("SELECT count(*) FROM steps") == [(1,)]


@pytest.mark.every_store
def test_times_compare_with_now_in_any_time_zone(monkeypatch):
    chat("s")
    [(started_at,)] = rows("SELECT started_at FROM steps")
    assert abs(datetime.now(UTC) - started_at.replace(tzinfo=UTC)) < timedelta(hours=1)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    done = run_script("print(rows('SELECT count(*) FROM steps WHERE started_at > now() - INTERVAL 1 HOUR'))")
    assert done.stdout == "[(1,)]\n"


def test_reading_creates_no_store(store):
    assert rows("FROM sessions") == []
    assert ctxhealth.flush(store=store)
    with pytest.raises(SessionNotFoundError):
        Session.load("s")
    assert not store.exists()
