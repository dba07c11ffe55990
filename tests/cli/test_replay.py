import json

import pytest

from loopback import Call, Loopback, Reply
from transcripts import assistant, exchange, run


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "run.json"
    path.write_text(json.dumps([*run(exchange("status", {}, "late=yes")), assistant("It is late.")]))
    return path


def test_a_dry_run_needs_no_key(cli, file):
    done = cli("replay", "-", "--from-step", 1, "--remove", 2, "--dry-run", stdin=file.read_bytes())
    assert done.code == 0
    assert "Dry run from step 1: remove message 2\nRequests changed: step 1\n" in done.out


@pytest.mark.parametrize(("model", "api"), [("gpt-4o", "chat"), ("claude-sonnet-4-5", "anthropic")])
def test_a_file_is_replayed_and_so_is_the_stored_replay(cli, file, monkeypatch, model, api):
    with Loopback(lambda request: f"It says {request.tool_results[0]}") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.anthropic_url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
        done = cli("replay", file, "--from-step", 1, "--replace", "2=late=no", "--model", model, "--check", "--json")
        result = json.loads(done.out)
        assert (done.code, result["diverges_at_step"], result["new_outcome"]["text"]) == (0, 1, "It says late=no")
        server.script = [Reply(calls=[Call("wipe")])]
        done = cli("replay", result["session_id"][:12], "--from-step", 1, "--check")
    assert done.code == 1
    assert "no result for wipe({})" in done.out
    assert [(each.api, each.body["model"]) for each in server.requests] == [(api, model)] * 2


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((), "--model: the recording names no model"),
        (("--model", "gpt-4o"), "needs OPENAI_API_KEY"),
        (("--model", "claude-sonnet-4-5"), "needs ANTHROPIC_API_KEY"),
        (("--dry-run", "--replace", "two"), "--replace: expected INDEX=TEXT"),
        (("--dry-run", "--from-step", "9"), "--from-step: the session has no step 9"),
        (("--dry-run", "--check"), "no outcome to check"),
    ],
)
def test_bad_input_gets_one_line(cli, file, arguments, complaint):
    done = cli("replay", file, "--from-step", 1, *arguments)
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert complaint in done.err


def test_a_name_that_is_neither_a_file_nor_a_session(cli):
    done = cli("replay", "typo.json", "--from-step", 0, "--dry-run")
    assert done.code == 2
    assert "typo.json: no such file, and no such session" in done.err
