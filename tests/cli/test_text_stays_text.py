"""Text that a terminal or a spreadsheet would obey, in every place that recorded text can come from."""

import csv
import dataclasses
import io
import json
import re
from collections.abc import Mapping, Sequence

import pytest

import ctxhealth
from ctxhealth import ContextManager, ContextPack, Edit, MCPToolBudgeter, Monitor, Session
from ctxhealth.plugins.faults import note_fault
from transcripts import calls_of

NASTY = "[/x][red]\x1b]0;t\x07\x1b[2J\x9b1m\x08\u202e:smile:"
OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
TOOLS = [
    {"type": "function", "function": {"name": f"find{NASTY}{end}", "description": f"Find {NASTY}", "parameters": {}}}
    for end in ("", "2")
]


def transcript():
    messages = [{"role": "system", "content": f"Never delete the {NASTY} table."}, {"role": "user", "content": NASTY}]
    for turn in range(6):
        function = {"name": f"find{NASTY}", "arguments": json.dumps({NASTY: NASTY}, ensure_ascii=False)}
        call = {"id": f"{NASTY}{turn}", "type": "function", "function": function}
        messages.append({"role": "assistant", "name": NASTY, "content": NASTY, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": f"Error: {NASTY} not found. " * 40})
    return messages


@pytest.fixture
def recorded():
    with Monitor(agent=NASTY, tags=[NASTY]).run(NASTY) as run:
        for request, reply in calls_of(transcript()):
            run.model_call(request, {"model": NASTY, "tools": TOOLS}).returned(reply)
        run.model_call(transcript(), {"model": NASTY}).failed(ValueError(NASTY))


def test_no_command_passes_on_an_escape_code_or_reads_markup(cli, recorded, tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    file, short, tools = (folder / f"{name}\x1b[2J[red].json" for name in ("run", "short", "tools"))
    for path, data in {file: transcript(), short: transcript()[1:4], tools: TOOLS}.items():
        path.write_text(json.dumps(data))
    (folder / "notes\x1b[2J[red].md").write_text(f"{NASTY} ghp_" + "a1B2c3D4e5F6" * 3)
    spec = tmp_path / "pack.json"
    items = [{"name": NASTY, "content": NASTY, "source": NASTY}]
    spec.write_text(json.dumps({"name": NASTY, "token_budget": 900, "task": NASTY, "items": items}))
    commands = [
        ["check", file],
        ["diff", file, short],
        ["compress", file, "--max-tokens", 2_000],
        ["handover", file],
        ["handover", NASTY],
        ["why", NASTY],
        ["replay", NASTY, "--from-step", 1, "--system", NASTY, "--dry-run"],
        ["secrets", folder, "--fail-on", "info"],
        ["tools", "audit", tools],
        ["tools", "select", tools, "--task", "find"],
        ["pack", "scan", folder, "--dry-run"],
        ["pack", "compile", spec],
        ["pack", "compile", spec, "--request", "openai-chat"],
        ["pack", "bom", spec],
        ["sessions"],
        ["show"],
        ["show", "--step", 6],
        ["show", "--json"],
        ["sql", "SELECT content FROM messages"],
        ["sql", "--csv", "FROM tool_calls"],
        ["export", tmp_path / "out\x1b[2J[red]"],
        ["mri", NASTY, "-o", tmp_path / "page.html"],
        ["import", folder],
        ["forget", NASTY],
    ]
    for command in commands:
        done = cli(*command)
        assert done.code < 2, (command, done.err)
        assert "[red]" in done.out, (command, done.out)
        assert not OBEYED.search(done.out + done.err), command
    for command in (
        ["show", NASTY],
        ["check", folder / NASTY],
        ["sql", f'SELECT "{NASTY}"'],
    ):
        done = cli(*command)
        assert done.code == 2
        assert not OBEYED.search(done.out + done.err), command


def printed(value, seen):
    """`str()` of every object of ours that a user reaches from this one."""
    if isinstance(value, str | bytes) or id(value) in seen:
        return
    seen[id(value)] = value
    inside = value.values() if isinstance(value, Mapping) else value if isinstance(value, Sequence) else ()
    if type(value).__module__.startswith("ctxhealth"):
        yield type(value).__name__, str(value)
        names = [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        names += [name for name in dir(type(value)) if isinstance(getattr(type(value), name), property)]
        inside = [*inside, *(getattr(value, name) for name in names if not name.startswith("_"))]
    for each in inside:
        yield from printed(each, seen)


def test_no_result_prints_an_escape_code(recorded):
    messages, session = transcript(), Session.load(NASTY)
    pack = ContextPack(token_budget=900, tokenizer="estimate", name=NASTY)
    pack.add(name=NASTY, content=NASTY, source=NASTY)
    compiled = pack.compile(task=NASTY)
    manager = ContextManager(tokenizer="estimate")
    manager.add_messages(messages)
    package = manager.build_handover_package(max_tokens=900)
    manager.handover_to_new_session(max_tokens=900)
    budgeter = MCPToolBudgeter(TOOLS, tokenizer="estimate")
    results = [
        *(session, ctxhealth.report(NASTY), ctxhealth.sql("FROM messages"), ctxhealth.attribute(session)),
        *(ctxhealth.scan(messages, tokenizer="estimate"), ctxhealth.context_diff(messages, messages[1:4])),
        *(ctxhealth.compress(messages, max_tokens=2_000, tokenizer="estimate"), ctxhealth.resume(NASTY)),
        ctxhealth.replay(session, from_step=1, edit=Edit.system(NASTY), client=lambda body: NASTY),
        *(compiled, compiled.bom(), compiled.cache_plan(), budgeter.select_tools("find"), budgeter.audit()),
        *(package, manager.get_context_summary(), manager.losses(context=messages[1:4])),
        ctxhealth.InputError(NASTY, NASTY),
    ]
    texts = list(printed(results, {}))
    assert {name for name, text in texts if "\\x1b" in text} >= {"Message", "Step", "Finding", "Atom", "Cause"}
    assert {name for name, text in texts if OBEYED.search(text)} == set()


def test_what_goes_to_a_model_is_not_escaped():
    [step] = Session.from_messages([{"role": "user", "content": NASTY}, {"role": "assistant", "content": "Hm."}]).steps
    assert (step.request[0].text, step.request[0].verbatim) == (NASTY, f"user: {NASTY}")


def test_a_logged_fault_is_escaped(caplog, own_faults):
    note_fault("a plugin raised", ValueError("\x1b[2J"))
    own_faults.clear()
    assert caplog.messages == ["ctxhealth: a plugin raised: ValueError: \\x1b[2J"]


def test_csv_holds_no_formula_and_keeps_numbers(cli):
    cells = {
        "=1+1": "'=1+1",
        "+A1": "'+A1",
        "-2+3": "'-2+3",
        "@SUM(A1)": "'@SUM(A1)",
        "  =1": "'  =1",
        "\t=1": "'\t'=1",
        "\r=1": "\\r=1",
        "\uff1d1": "'\uff1d1",
        "a;=1": "a;'=1",
        "a\r\n=1": "a\n'=1",
        'x = 1, "y"\nz': 'x = 1, "y"\nz',
    }
    values = ", ".join(f"({number}, '{text}')" for number, text in enumerate(cells))
    query = (
        f"""SELECT t AS "=name", -5 AS n, NULL AS nothing, ['a'] AS list FROM (VALUES {values}) v(i, t) ORDER BY i"""
    )
    header, *rows = csv.reader(io.StringIO(cli("sql", "--csv", query).out))
    assert header == ["'=name", "n", "nothing", "list"]
    assert rows == [[shown, "-5", "", '["a"]'] for shown in cells.values()]
    assert cli("sql", "--csv", "--json", "SELECT 1").code == 2
