import gzip
import json

import pytest

from ctxhealth import Session, scan, sql
from traces import ClaudeLog, chat, lines, looping_spans, otlp, said, span
from transcripts import assistant, exchange, run

KEY = "ghp_" + "k3Jx9QmZ2vB7nT5wLr8YcD4fHs6aPe1UgN0i"
TABLES = ("steps", "calls", "results", "findings", "clearings", "contents", "documents", "tags", "run_errors")
KINDS = {
    "otlp": lambda: [otlp(each) for each in looping_spans()],
    "claude": lambda: ClaudeLog().looping().entries,
    "plain": lambda: run(*(exchange("look", {}, "an empty shelf") for _ in range(4))),
}


def counts():
    return sql("SELECT " + ", ".join(f"(SELECT count(*) FROM internal.{table})" for table in TABLES)).fetchone()


@pytest.fixture
def save(tmp_path):
    def save(values, name="trace.jsonl"):
        (path := tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(lines(values))
        return path

    return save


@pytest.mark.every_store
@pytest.mark.parametrize("kind", KINDS)
def test_a_grown_file_adds_its_new_steps_and_a_repeat_adds_nothing(cli, save, kind):
    values = KINDS[kind]()
    assert "Added 2 steps" in cli("import", save(values[:-4]), "--session", "shop").out
    assert "Added 2 steps" in cli("import", save(values), "--session", "shop").out
    before = counts()
    assert "Added 0 steps" in cli("import", save(values), "--session", "shop").out
    assert counts() == before
    session = Session.load("shop")
    assert [(step.number, len(step.request)) for step in session.steps] == [(0, 1), (1, 3), (2, 5), (3, 7)]
    assert [(each.kind, each.step) for each in session.findings] == [("loop", 2)]
    results = sql("SELECT step, tool, result, failed FROM tool_calls").fetchall()
    assert results == [(n, "look", "an empty shelf", False) for n in range(4)]


@pytest.mark.every_store
def test_a_forgotten_session_comes_back_only_on_request(cli, save):
    log = ClaudeLog().looping(2)
    save(ClaudeLog("other").looping(1).entries, "other.jsonl")
    cli("import", folder := save(log.entries).parent)
    assert cli("forget", "shop").code == 0
    done = cli("import", folder)
    assert (done.code, "Left out 1 forgotten session" in done.out) == (0, True)
    assert sql("SELECT session_id FROM steps").fetchall() == [("other",)]
    assert "Added 2 steps" in cli("import", folder, "--include-forgotten").out
    assert "Added 1 step " in cli("import", save(log.looping(1).entries)).out


def test_overlapping_files_double_neither_steps_nor_findings(cli, save):
    values = [*map(otlp, looping_spans(6))]
    cli("import", save(values[:10]))
    assert "Added 1 step " in cli("import", save(values[4:])).out
    assert [(each.kind, each.step) for each in Session.load("shop").findings] == [("loop", 2)]


def test_a_trace_whose_session_is_named_later_is_not_doubled(cli, save):
    roots = [span({"session.id": "shop"}, trace=n) for n in (1, 2)]
    calls = [chat([said("user", "Jam?")], said("assistant", "No."), trace=n + 1, parent=roots[n]) for n in (0, 1)]
    cli("import", save([otlp(calls[0])]))
    assert "Added 1 step " in cli("import", save([otlp(*calls, *roots)])).out
    assert sql("SELECT session_id FROM steps ORDER BY 1").fetchall() == [(f"{1:032x}",), ("shop",)]


def test_a_transcript_is_known_by_what_it_says(cli, save):
    messages = KINDS["plain"]()
    [first] = json.loads(cli("import", save(messages), "--json").out)["sessions"]
    both = json.loads(cli("import", save([messages, [*messages, assistant("No.")]], "b.jsonl"), "--json").out)
    assert [(x["session_id"] == first["session_id"], x["steps"]) for x in both["sessions"]] == [(True, 0), (False, 5)]
    assert Session.load(first["session_id"]).health_score == scan(messages).health_score < 100
    assert first["session_id"] in cli("sessions").out


def test_a_folder_joins_a_sessions_files_and_skips_the_rest(cli, save):
    main = ClaudeLog()
    main.user("Any jam?")
    main.call("c")
    helper = ClaudeLog(isSidechain=True, agentId="a1").looping(1)
    main.result("c")
    main.reply("None left.")
    folder = save(main.entries).parent
    save(helper.entries, "shop/subagents/agent-a1.jsonl")
    save([{"version": 1}], "index.json")
    (folder / "spans.json.gz").write_bytes(gzip.compress(json.dumps(otlp(*looping_spans(1, "other"))).encode()))
    done = cli("import", folder)
    assert (done.code, "Added 4 steps of 2 sessions" in done.out, "Skipped 1 file" in done.out) == (0, True, True)
    assert [(step.agent, len(step.request)) for step in Session.load("shop").steps] == [(None, 1), ("a1", 1), (None, 3)]
    assert "names one session, and 2 were found" in cli("import", folder, "--session", "x").err


def test_a_sub_agents_file_imported_later_takes_new_numbers(cli, save):
    cli("import", save(ClaudeLog().looping(2).entries))
    cli("import", save(ClaudeLog(isSidechain=True).looping(1).entries))
    assert sql("SELECT step, agent FROM steps ORDER BY 1").fetchall() == [(0, None), (1, None), (2, "sub-agent")]


@pytest.mark.parametrize(("options", "absent"), [((), KEY), (("--capture", "metadata"), "deploy")])
def test_the_capture_mode_applies(cli, save, store, options, absent):
    log = ClaudeLog()
    log.user(f"Please deploy with {KEY}")
    log.reply("No.")
    cli("import", save(log.entries), *options)
    session = Session.load("shop")
    assert [each.kind for each in session.findings] == ["secret"]
    assert absent not in f"{session.steps[0].request[0]} {session}"


def test_a_log_cut_short_is_used_up_to_there_and_finished_later(cli, save):
    entries = ClaudeLog().looping(2).entries
    path = save(entries)
    path.write_text(lines(entries[:4]) + lines(entries[4:5])[:30] + "\n" + lines(entries[5:]))
    done = cli("import", path)
    assert (done.code, "Added 1 step " in done.out, f"{path}: line 5" in done.err) == (2, True, True)
    assert "Added 1 step " in cli("import", save(entries)).out


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([], "is empty"),
        ([otlp(span({"http.method": "GET"}))], "no model call was found"),
        ([{"resourceSpans": 3}], "line 1: resourceSpans: expected a list"),
        ([otlp(span({}, startTimeUnixNano="noon"))], "startTimeUnixNano: expected nanoseconds"),
        ([{"uuid": "a", "parentUuid": None, "sessionId": "s", "type": "user"}], "line 1: message: expected"),
    ],
)
def test_bad_input_is_named_and_makes_no_store(cli, save, store, values, cause):
    done = cli("import", path := save(values))
    assert (done.code, done.out, store.exists()) == (2, "", False)
    assert done.err.startswith(f"ctxhealth: {path}: ")
    assert cause in done.err


@pytest.mark.parametrize("kind", ["otlp", "claude"])
def test_every_command_reads_them(cli, save, store, kind):
    values = KINDS[kind]()
    early, path = save(values[:-4], "early.jsonl"), save(values)
    checked = cli("check", path, "--fail-on", "warning")
    assert (checked.code, "loop at step 2" in checked.out) == (1, True)
    assert "look" in cli("why", path, "--failed").out
    assert len(json.loads(cli("diff", early, path, "--json").out)["added"]) == 4
    assert "Never reorder stock" in cli("handover", path).out
    assert len(json.loads(cli("compress", path).out)["messages"]) == 9
    assert cli("replay", path, "--from-step", "1", "--dry-run").code == 0
    assert not store.exists()


def test_a_log_gathered_into_one_list_is_read(cli, save):
    assert "loop at step 2" in cli("check", save([KINDS["claude"]()])).out


def test_tools_come_from_spans(cli, save):
    assert "look" in cli("tools", "audit", save(KINDS["otlp"]()), "--json").out
    assert "records no tool definitions" in cli("tools", "audit", save(KINDS["claude"]())).err


def test_a_gate_does_not_pass_on_spans_without_content(cli, save):
    done = cli("check", save([otlp(span({"gen_ai.operation.name": "chat"}))]))
    assert (done.code, "without content" in done.err) == (2, True)


def test_several_sessions_are_each_checked_and_one_is_needed_elsewhere(cli, save):
    other = [each | {"traceId": "f" * 32} for each in looping_spans(session="other")]
    path = save([otlp(*looping_spans(), *other)])
    assert f"{path}: session other" in cli("check", path).out
    assert "`ctxhealth import`" in cli("why", path).err
