import ast
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from ctxhealth import Attachment, ContextPack, ContextPolicy, InputError, PackSpec, testing

KEY = "gh" + "p_a8Kq2LmZ7xWv4TbN9cRd1YsE6uHj3PfG5oAi"
LAX = ContextPolicy(secrets="allow", max_sensitivity="secret", patterns={"badge": r"BADGE-\d+"})


def pack(rule="Never issue refunds.", **options):
    built = ContextPack(token_budget=2_000, tokenizer="estimate", policy=LAX, **options)
    return built.add("rules", rule, kind="system").add("faq", "Ask us.").add("huge", "word " * 3_000, priority=90)


@pytest.fixture(autouse=True)
def not_in_ci(monkeypatch):
    for name in ("CI", "BUILD_NUMBER", "TF_BUILD"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("name", "passing", "failing", "message"),
    [
        ("includes", ["rules", "faq"], ["huge"], "'huge' is excluded: .* tokens"),
        ("excludes", ["huge"], ["faq", "hug"], "did you mean 'huge'.\n'faq' is sent"),
        ("order", ["rules", "faq"], ["faq", "rules"], "'faq' is not sent before 'rules'"),
        ("healthy", {"min_score": 80}, {}, "priority_excluded"),
        ("healthy", {"allow": ["priority_excluded"]}, {"min_score": 99}, "below 99"),
        ("cacheable_prefix", {"at_least": 5}, {"at_least": 1_024}, "fewer than 1,024"),
        ("tokens", {"at_most": 100, "at_least": 10}, {"at_most": 10}, "more than 10"),
    ],
)
def test_each_assert_passes_and_fails(name, passing, failing, message):
    def check(given):
        names, options = (given, {}) if isinstance(given, list) else ((), given)
        getattr(testing, f"assert_{name}")(pack().compile(), *names, **options)

    check(passing)
    with pytest.raises(AssertionError, match=message):
        check(failing)


@pytest.mark.parametrize(
    "leaky",
    [
        lambda: pack(KEY).compile(),
        lambda: pack("BADGE-1042").compile(),
        lambda: pack().compile(f"Use {KEY}"),
        lambda: pack(tools=[{"name": "a", "parameters": {"default": KEY}}]).compile(),
        lambda: pack().add("a", attachments=[Attachment(kind="data", data=[KEY])]).compile(),
        lambda: (
            pack().add_messages([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": KEY}]).compile()
        ),
        lambda: pack().add("a", "The plan", sensitivity="secret").compile(),
    ],
    ids=["item", "own pattern", "task", "tool", "attachment", "history", "marked"],
)
def test_a_secret_is_found_wherever_it_is_sent_and_stays_out_of_a_golden(leaky, tmp_path):
    with pytest.raises(AssertionError, match="secret") as error:
        testing.assert_no_secrets(leaky())
    testing.assert_golden(leaky(), path := tmp_path / "golden.json", update=True)
    assert not any(value in str(error.value) + path.read_text() for value in (KEY, "BADGE-1042", "The plan"))


def test_a_redacted_secret_passes_and_personal_data_fails_only_if_asked():
    compiled = pack(f"{KEY} kim@kettles.net").fork(policy=None).compile()
    testing.assert_no_secrets(compiled)
    with pytest.raises(AssertionError, match="personal data: email"):
        testing.assert_no_secrets(compiled, personal=True)


def test_an_assert_that_could_not_fail_is_refused():
    for check in (testing.assert_includes, testing.assert_excludes, testing.assert_order, testing.assert_tokens):
        with pytest.raises(InputError):
            check(pack().compile())
    with pytest.raises(InputError, match=r"what compile\(\) returns, got ContextPack"):
        testing.assert_no_secrets(pack())


def test_assert_evals(tmp_path):
    spec = "{tokenizer: estimate, token_budget: 99, items: [{name: a, content: A}], evals: [{name: e, includes: [a]}]}"
    (path := tmp_path / "pack.yaml").write_text(spec)
    testing.assert_evals(path)
    path.write_text(spec.replace("includes", "excludes"))
    with pytest.raises(AssertionError, match="excludes: 'a' is sent"):
        testing.assert_evals(path)
    with pytest.raises(AssertionError, match="excludes: 'a' is sent"):
        testing.assert_evals(PackSpec(path))
    testing.assert_evals(PackSpec(path, token_budget=5))


def test_a_golden_shows_the_line_that_changed_and_survives_a_formatter(tmp_path):
    path = tmp_path / "new" / "golden.json"
    with pytest.warns(UserWarning, match="Wrote the new golden"):
        testing.assert_golden(pack().compile(), path)
    path.write_bytes(before := json.dumps(json.loads(path.read_text()), indent=4).replace("\n", "\r\n").encode())
    testing.assert_golden(pack().compile(), path)
    with pytest.raises(AssertionError, match=r'- +"Never issue refunds."\n\+ +"Always issue refunds."'):
        testing.assert_golden(pack("Always issue refunds.").compile(), path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "options",
    [
        lambda word: {"content": word, "sensitivity": "confidential"},
        lambda word: {"attachments": [Attachment(kind="image", url=f"data:image/png;base64,{word}")]},
    ],
    ids=["confidential", "image"],
)
def test_a_golden_sees_changes_in_what_it_does_not_spell_out(tmp_path, options):
    testing.assert_golden(pack().add("a", **options("lion")).compile(), path := tmp_path / "a.json", update=True)
    with pytest.raises(AssertionError) as error:
        testing.assert_golden(pack().add("a", **options("wolf")).compile(), path)
    assert not any(word in str(error.value) for word in ("lion", "wolf"))


SUITE = """
import os, sys, pytest

def test_nothing_of_ours_is_imported_until_it_is_used():
    ours = {name for name in sys.modules if name.startswith("ctxhealth")}
    assert ours == {"ctxhealth_pytest", "ctxhealth_pytest.plugin"}

class TestShop:
    @pytest.mark.parametrize("task", ["a/b", "a:b"])
    def test_pack(self, golden_pack, task):
        from ctxhealth import ContextPack
        pack = ContextPack(token_budget=99, tokenizer="estimate").add("rules", os.environ["RULE"])
        golden_pack(pack.compile(task))
        golden_pack(pack.compile("second"))
"""


def test_the_plugin_in_a_real_pytest(tmp_path):
    def run(*options, **variables):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "ctxhealth", "-p", "no:cacheprovider", *options]
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "RULE": "Never"}
        return subprocess.run(command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True).stdout

    Path(tmp_path, "test_shop.py").write_text(SUITE)
    missing = run(CI="true")
    assert "2 failed, 1 passed" in missing
    assert "is missing, and CI writes none" in missing
    assert not (tmp_path / "goldens").exists()
    assert "3 passed" in run("--ctxhealth-update", CI="true")
    assert len(list((tmp_path / "goldens" / "test_shop").glob("TestShop.test_pack-a-b*.json"))) == 4
    assert "3 passed" in run(CI="true")
    assert "2 failed, 1 passed" in run(RULE="Always")


def test_a_golden_sees_a_tools_settings_and_a_results_error_flag(tmp_path):
    def built(domain="a.example", strict=True, failed=False):
        search = {"type": "web_search", "filters": {"allowed_domains": [domain]}}
        history = [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "is_error": failed}]},
        ]
        return pack(tools=[search, {"name": "f", "parameters": {}, "strict": strict}]).add_messages(history).compile()

    testing.assert_golden(built(), path := tmp_path / "a.json", update=True)
    for change, shown in (
        ({"domain": "b.example"}, "b.example"),
        ({"strict": False}, "strict"),
        ({"failed": True}, "failed"),
    ):
        with pytest.raises(AssertionError, match=rf"\n\+.*{shown}"):
            testing.assert_golden(built(**change), path)


def test_no_package_makes_pytest_warn_if_it_was_imported_first():
    """pytest rewrites all that ships beside a plugin, and warns of each package that it is too late for."""
    root = Path(__file__).parents[2]
    wheel = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    docs = {name: ast.get_docstring(ast.parse((root / name / "__init__.py").read_text())) for name in wheel["packages"]}
    assert [name for name, doc in docs.items() if "PYTEST_DONT_REWRITE" not in doc] == []
