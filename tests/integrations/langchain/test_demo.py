import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from ctxhealth import Session, sql
from ctxhealth_cli.demo.agent import TASK
from loopback import Call, Loopback, Reply

ROOT = Path(__file__).parents[3]
OFFLINE = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("the network was used", file=sys.stderr)
        raise OSError(event)
sys.addaudithook(refuse)
from ctxhealth_cli.main import main
main()
"""


def python(*arguments, cwd=None, **env):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_the_demo_runs_offline_and_its_commands_work_on_the_default_store(tmp_path):
    done = python("-c", OFFLINE, "demo", cwd=tmp_path, CTXHEALTH_STORE="")
    assert done.stderr == ""
    assert "model is scripted" in done.stdout
    assert 'rule: "Never promise a refund above $100' in done.stdout
    assert "critical loop" in done.stdout
    first, second = done.stdout.split("Now the same agent")
    assert "replies are drafted" not in first
    assert "Put back 2 instructions that a rewrite had lost. The run recovered." in second
    assert "All 30 replies are drafted" in second
    assert (tmp_path / ".ctxhealth" / "history.duckdb").exists()
    query, show = (shlex.split(line)[2:] for line in done.stdout.splitlines() if line.startswith("$ "))
    assert python("-m", "ctxhealth_cli", *query, cwd=tmp_path, CTXHEALTH_STORE="").stdout in done.stdout
    assert "too long to summarize" in python("-m", "ctxhealth_cli", *show, cwd=tmp_path, CTXHEALTH_STORE="").stdout


def test_the_example_is_the_demos_agent_on_an_openai_endpoint():
    def model(request):
        if TASK in request.text:
            return Reply(calls=[Call("read_ticket", {"number": len(request.tool_results) + 1})])
        return Reply(calls=[Call("list_tickets", {})]) if request.text.count("Open tickets: 1") < 6 else "Now what?"

    with Loopback(model) as server:
        done = python(ROOT / "examples" / "ticket_agent.py", OPENAI_BASE_URL=server.openai_url, OPENAI_API_KEY="none")
    assert "critical lost_instruction" in done.stdout
    assert "ctxhealth: critical lost_instruction" in done.stderr
    [(session_id,)] = sql("SELECT session_id FROM sessions").fetchall()
    demo = json.loads(python("-m", "ctxhealth_cli", "demo", "--json").stdout)
    in_example = [(each.kind, each.severity) for each in Session.load(session_id).findings if each.severity > "info"]
    assert in_example == [(each["kind"], each["severity"]) for each in demo["findings"] if each["severity"] != "info"]
