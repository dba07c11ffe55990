import json
import sys

import pytest

WEATHER = {"name": "get_forecast", "description": "The weather for a city.", "inputSchema": {"type": "object"}}
DELETE = {"name": "delete_user", "description": "Closes an account.", "inputSchema": {"type": "object"}}
BOTH = json.dumps([WEATHER, DELETE]).encode()


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([WEATHER, DELETE], indent=2),
        json.dumps({"model": "gpt-4o", "messages": [], "tools": [WEATHER, DELETE]}),
        json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": [WEATHER, DELETE]}}),
        f"{json.dumps(WEATHER)}\n{json.dumps(DELETE)}\n",
    ],
)
def test_audit_reads_tools_however_they_are_wrapped(cli, text):
    done = cli("tools", "audit", "-", "--json", stdin=text.encode())
    audit = json.loads(done.out)
    assert (done.code, len(audit["tools"]), audit["risky"]) == (0, 2, ["delete_user"])


@pytest.mark.parametrize(
    ("gate", "code"),
    [("--fail-on=warning", 0), ("--fail-on=info", 1), ("--max-tokens=1000", 0), ("--max-tokens=10", 1)],
)
def test_audit_gates(cli, gate, code):
    done = cli("tools", "audit", "-", gate, stdin=BOTH)
    assert done.code == code
    assert "delete_user deletes" in done.out


def test_servers_are_audited_together(cli, tmp_path):
    (file := tmp_path / "tools.json").write_bytes(BOTH)
    done = cli("tools", "audit", file, "-", "--fail-on=warning", stdin=BOTH)
    assert done.code == 1
    assert "get_forecast is the name of 2 tools" in done.out


def test_select_prints_reasons_json_or_definitions(cli):
    command = "tools", "select", "-", "--task", "weather in Oslo"
    assert "get_forecast: relevant" in cli(*command, stdin=BOTH).out
    assert json.loads(cli(*command, "--definitions", stdin=BOTH).out) == [WEATHER]
    required = cli(*command, "--json", "--limit=1", "--require=delete_user", stdin=BOTH)
    assert json.loads(required.out)["names"] == ["delete_user"]


def test_a_name_cannot_drive_the_terminal(cli):
    done = cli("tools", "audit", "-", stdin=json.dumps([{"name": "[red]\x1b[2J\nx"}]).encode())
    assert r"[red]\x1b[2J x has no description" in done.out


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (b"", "stdin: is empty"),
        (b"[", "stdin: line 1"),
        (b'{"mcpServers": {}}', "stdin: tools: expected a list of tools"),
        (b'[{"name": "a"}]\n[{"name": 3}]', "stdin: line 2: tools[0].name"),
    ],
)
def test_bad_input_is_placed(cli, text, error):
    done = cli("tools", "audit", "-", stdin=text)
    assert done.code == 2
    assert error in done.err


def test_a_missing_extra_gives_its_remedy(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    done = cli("tools", "select", "-", "--task=weather", "--embeddings", stdin=BOTH)
    assert done.code == 2
    assert 'pip install "ctxhealth[embeddings]"' in done.err


def test_a_servers_error_is_passed_on(cli):
    answer = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "Method not found"}}
    done = cli("tools", "audit", "-", stdin=json.dumps(answer).encode())
    assert done.code == 2
    assert "answered with an error: Method not found" in done.err
