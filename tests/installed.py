"""Run by `nox -s package` against an installed copy: `handler` with langchain-core alone, then `demo`."""

import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import ctxhealth

assert Path(ctxhealth.__file__).is_relative_to(sys.prefix), "this is the checkout, not an installed copy"
assert Path(ctxhealth.__file__).with_name("py.typed").exists()
os.environ["LANGSMITH_TRACING"] = "false"

with tempfile.TemporaryDirectory() as store:
    os.environ["CTXHEALTH_STORE"] = store
    if sys.argv[1] == "handler":
        from langchain_core.language_models import FakeListChatModel

        from ctxhealth_langchain import ContextHealthHandler

        assert not find_spec("langchain")
        assert not find_spec("langgraph")
        FakeListChatModel(responses=["Hello."]).invoke("Hi.", {"callbacks": [ContextHealthHandler()]})
        assert ctxhealth.flush()
        assert ctxhealth.report().steps == 1
    else:
        command = Path(sys.executable).with_name("ctxhealth")
        findings = json.loads(subprocess.check_output([command, "demo", "--json"]))["findings"]
        assert {"lost_instruction", "loop"} <= {finding["kind"] for finding in findings}
