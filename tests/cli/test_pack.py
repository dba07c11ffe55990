import json
import os
import re
import shlex
import shutil
import stat
from pathlib import Path

import pytest
import yaml

import ctxhealth
from ctxhealth import CompiledPack, PackSpec

ROOT = Path(__file__).parents[2]
KEY = "gh" + "p_a8Kq2LmZ7xWv4TbN9cRd1YsE6uHj3PfG5oAi"


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / "support_pack", tmp_path / "shop"))


@pytest.fixture
def pack(cli):
    return lambda line: cli("pack", *shlex.split(line))


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.fixture
def project():
    files = {
        ".gitignore": "*.log\n",
        "README.md": "A shop.",
        "src/no: [é] #1.py": f"def refund(): return '{KEY}'",
        "tests/test_a.py": "assert price()\n" * 30,
        "run.log": "ignored",
        ".env": "A=1",
        "uv.lock": "a",
        "logo.png": "\0",
        "empty.txt": "",
    }
    for name, text in files.items():
        Path("app", name).parent.mkdir(parents=True, exist_ok=True)
        Path("app", name).write_text(text, encoding="utf-8")
    return [".gitignore", "README.md", "src/no: [é] #1.py", "tests/test_a.py"]


@pytest.mark.parametrize("target", ["app/pack.yaml", "app/pack.toml", "above.json"])
def test_scan_writes_a_spec_that_compiles(pack, project, target):
    listing = json.loads(pack(f"scan app -o {target} --task 'Fix \"refund\"' --json").out)
    assert [each["path"] for each in listing["files"]] == project
    assert [each["path"] for each in listing["left_out"]] == [".env", "empty.txt", "logo.png", "uv.lock"]
    compiled = PackSpec(target).compile()
    assert sorted(each.item.name.removeprefix("app/") for each in compiled.included) == project
    assert compiled.task == 'Fix "refund"'
    assert KEY not in compiled.to_json()


def test_scan_writes_over_nothing_unasked(pack, project):
    assert pack("scan app --dry-run").code == 0
    assert not Path("app/pack.yaml").exists()
    assert "Wrote app/pack.yaml" in pack("scan app").out
    first = Path("app/pack.yaml").read_text(encoding="utf-8")
    assert pack("scan app --budget 9").code == 2
    assert pack("scan app --force").code == 0
    assert Path("app/pack.yaml").read_text(encoding="utf-8") == first


def test_a_folder_compiles_by_task_and_leaves_out_its_own_output(pack, project):
    command = "compile app --task refund --budget 130 --system rules.md -o app/saved.json --json"
    first = pack(command)
    report = json.loads(first.out)
    assert report["tokens"] <= 130
    assert {"system prompt", project[2]} <= {each["name"] for each in report["included"]}
    assert report["excluded"]
    assert KEY not in Path("app/saved.json").read_text()
    assert pack(command.replace("-o app/saved.json", "")).out == first.out


def test_a_saved_pack_tells_the_same_as_its_spec(pack):
    compiled = pack("compile pack.yaml -o saved.json")
    assert CompiledPack.from_json(Path("saved.json").read_text()) == PackSpec("pack.yaml").compile()
    assert stat.S_IMODE(Path("saved.json").stat().st_mode) == 0o600
    assert pack("report saved.json") == compiled
    for command in ("report --format markdown", "report --json", "bom", "bom --json", "cache-plan --json"):
        assert pack(f"{command} saved.json") == pack(f"{command} pack.yaml")
        assert pack(f"{command} saved.json").code == 0


def test_prints_the_request_and_records_the_pack(pack):
    done = pack("compile pack.yaml --request anthropic --record --task Hello")
    assert json.loads(done.out) == PackSpec("pack.yaml").compile("Hello").to_request("anthropic")
    assert ctxhealth.sql("SELECT name FROM packs").fetchall() == [("support",)]


def test_the_gates(pack):
    assert pack("compile pack.yaml --fail-below 100").code == 0
    assert pack("cache-plan pack.yaml --fail-below 30").code == 0
    assert pack("cache-plan pack.yaml --fail-below 1024").code == 1
    assert pack("compile pack.yaml --budget 110").code == 1
    edit("pack.yaml", "items:", "items:\n  - file: gone.md")
    done = pack("compile pack.yaml --fail-below 100")
    assert (done.code, "load_failed" in done.out, "below 100" in done.err) == (1, True, True)
    edit("rules.md", "Never", KEY)
    done = pack("compile pack.yaml")
    assert (done.code, "the policy refuses 'rules'" in done.err, KEY in done.err) == (1, True, False)


def test_diff_tells_a_change_from_a_risk(pack):
    assert pack("bom pack.yaml -o bom.json").code == pack("bom bom.json -o bom.md").code == 0
    assert Path("bom.md").read_text().startswith("# Bill of materials")
    assert pack("diff bom.json pack.yaml --fail-on change") == (0, "No change.\n", "")
    edit("docs/refunds.md", "30 days", "60 days")
    assert "docs/refunds.md: content" in pack("diff bom.json pack.yaml").out
    assert [pack(f"diff bom.json pack.yaml --fail-on {gate}").code for gate in ("risk", "change")] == [0, 1]
    edit("pack.yaml", "secrets: refuse", "secrets: allow")
    done = pack("diff bom.json pack.yaml --fail-on risk --json")
    assert (done.code, json.loads(done.out)["risk_increased"]) == (1, True)


def test_a_bill_may_come_through_a_pipe(pack):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write(pack("bom pack.yaml --json").out)
    with os.fdopen(reading):
        assert pack(f"diff /dev/fd/{reading} pack.yaml").out == "No change.\n"


def test_evals_read_content(pack):
    assert pack("eval pack.yaml").code == 0
    edit("docs/refunds.md", "30 days", "60 days")
    done = pack("eval pack.yaml")
    assert (done.code, "contains: no item that is sent has the text 'within 30 days'" in done.out) == (1, True)
    pack("compile pack.yaml -o saved.json")
    evals = [{"name": "a", "contains": ["60 days"]}, {"name": "b", "task": "Other", "contains": ["60 days"]}]
    Path("evals.json").write_text(json.dumps({"evals": evals}))
    [result] = json.loads(pack("eval saved.json --evals evals.json --json").out)["packs"]
    assert [each["passed"] for each in result["evals"]] == [True, False]


def test_validate_lists_every_file_that_is_missing(pack):
    Path("bad.yaml").write_text("token_budget: 9\nitems:\n- file: gone.md\n- glob: '*.rst'\n")
    done = pack("validate bad.yaml pack.yaml")
    assert (done.code, done.out) == (2, "pack.yaml: valid\n")
    assert re.findall(r"line \d, [^:]*", done.err) == ["line 3, items[0].file", "line 4, items[1].glob"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compile gone.yaml", "gone.yaml: No such file"),
        ("compile docs", "docs: a folder needs --task and --budget"),
        ("compile pack.yaml --budget 0", "--budget: expected"),
        ("compile pack.yaml --fail-below 101", "--fail-below: expected"),
        ("compile pack.yaml --tokenizer nope", "tokenizer: unknown name"),
        ("compile pack.yaml --request nope", "--request: expected one of"),
        ("compile pack.yaml --system rules.md", "--system: applies to a folder"),
        ("compile pack.yaml --policy pack.yaml", "pack.yaml: line 2, model: unknown key"),
        ("compile pack.yaml -o ./pack.yaml", "is the input"),
        ("compile bom.json", "expected a spec, got a bill of materials"),
        ("report bom.json", "a bill of materials holds no content"),
        ("report docs", "is a folder"),
        ("report pack.yaml --json --format text", "--json: cannot go with"),
        ("diff bom.json bom.json --task x", "is compiled already"),
        ("scan rules.md", "is not a folder"),
        ("scan . -o docs/pack.yaml", "reads only under its own folder"),
        ("scan docs -o pack.ini", "pack.ini: expected a name that ends in"),
        ("scan docs --ignore *.md", "holds no text file"),
    ],
)
def test_bad_input_is_one_line(pack, line, message):
    pack("bom pack.yaml -o bom.json")
    done = pack(line)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


@pytest.mark.parametrize("hook", yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()), ids=lambda x: x["id"])
def test_each_pre_commit_hook_passes_and_fails(cli, hook):
    command = [*hook["entry"].split()[1:], *hook["args"], *(["rules.md"] if hook.get("pass_filenames", True) else [])]
    assert cli(*command).code == 0
    edit("rules.md", "Never", KEY)
    edit("pack.yaml", "docs/*.md", "gone/*.md")
    assert cli(*command).code != 0


def test_the_workflow_in_the_manual_passes_and_fails(cli, pack):
    [workflow] = re.findall(r"```yaml\n(name: .*?)```", (ROOT / "docs" / "ci.md").read_text(), re.DOTALL)
    steps = [step.get("run", "") for step in yaml.safe_load(workflow)["jobs"]["context"]["steps"]]
    commands = [shlex.split(line.partition(">>")[0])[1:] for line in steps if line.startswith("ctxhealth ")]
    pack("bom pack.yaml -o pack.bom.json")
    assert {cli(*command).code for command in commands} == {0}
    Path(".gitignore").write_text(".env\n")
    Path(".env").write_text(KEY)
    assert cli(*commands[0]).code == 1
    edit("rules.md", "Never", KEY)
    assert {cli(*command).code for command in commands} == {1}


def test_the_secrets_hook_still_fails_with_a_users_own_args(cli):
    hook = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[0]
    command = [*hook["entry"].split()[1:], "rules.md"]
    edit("rules.md", "Never", "kim@kettles.net")
    assert (cli(*command).code, cli(*command, "--personal", "--fail-on", "warning").code) == (0, 1)
    edit("rules.md", "kim@kettles.net", KEY)
    assert cli(*command, "--personal").code == 1


def test_a_folders_spec_in_any_language_is_pointed_out_and_not_sent(pack):
    Path("pack.yaml").rename("pack.toml")
    done = pack("compile . --task refund --budget 2000")
    assert "pack.toml and its policy are not used" in done.err
    assert "pack.toml" not in done.out
