import subprocess
import sys
import textwrap

import ctxhealth

PLUGIN = """
    from ctxhealth import Detector, Finding, hookimpl

    class Shouting(Detector):
        def on_reply(self, step):
            if step.reply.text.isupper():
                yield Finding(kind="shouting", severity="warning", step=step.number, summary="All capitals.")

    class Faulty(Detector):
        def on_request(self, change):
            raise RuntimeError("out of order")

    @hookimpl
    def ctxhealth_detectors():
        return [Faulty, Shouting]
"""


def python(code, cwd):
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True, check=True)


def test_an_installed_detector_runs_beside_one_that_raises_and_one_that_does_not_import(tmp_path):
    (tmp_path / "shouting.py").write_text(textwrap.dedent(PLUGIN))
    (info := tmp_path / "shouting-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shouting\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[ctxhealth]\nshouting = shouting\nabsent = no_such_module\n")
    messages = [{"role": role, "content": "HELLO"} for role in ("user", "assistant", "user", "assistant")]
    done = python(f"import ctxhealth; print([f.kind for f in ctxhealth.scan({messages}).findings])", tmp_path)
    assert done.stdout.count("shouting") == 2
    assert done.stderr.count("out of order") == done.stderr.count("'absent' did not load") == 1


def test_importing_and_discovering_load_no_framework_database_or_tokenizer(tmp_path):
    code = "import sys, ctxhealth, ctxhealth_langchain; ctxhealth.Monitor(); print(*sys.modules)"
    assert not {"duckdb", "tiktoken", "langchain_core", "genai_prices"} & set(python(code, tmp_path).stdout.split())


def test_every_public_name_resolves():
    assert [getattr(ctxhealth, name).__name__ for name in ctxhealth.__all__ if name != "hookimpl"] == [
        name for name in ctxhealth.__all__ if name != "hookimpl"
    ]
