import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
from agents import RunConfig, add_trace_processor, get_trace_processors, set_trace_processors

import ctxhealth
from ctxhealth.runtime import claims
from ctxhealth_openai_agents import ContextHealthProcessor, processor
from integrations.openai_agents.support import agent_for, run, watch
from loopback import Call, Loopback, Reply
from scenarios import HEALTHY, asks, rows, script_of

ROOT = Path(__file__).parents[3]
COUNTS = "SELECT (SELECT count(*) FROM steps), (SELECT count(*) FROM tool_calls)"


@pytest.fixture(autouse=True)
def _stopped():
    yield
    ctxhealth.stop()


def python(*arguments, cwd=None, **env):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("same", [False, True], ids=["two", "one twice"])
def test_two_processors_record_once(same):
    first = watch()
    add_trace_processor(first if same else ContextHealthProcessor())
    with Loopback(script_of(*HEALTHY)) as server:
        run(agent_for(server, "chat"))
    assert rows(COUNTS) == [(3, 2)]


def test_start_adds_a_processor_beside_the_hosts_and_stop_removes_it(tmp_path):
    hosts = watch(store=tmp_path / "hosts")
    ctxhealth.start()
    assert get_trace_processors()[:-1] == (hosts,)
    with Loopback(script_of(*HEALTHY)) as server:
        run(agent_for(server, "responses"))
    ctxhealth.stop()
    assert get_trace_processors() == (hosts,)
    assert rows("SELECT framework, steps FROM sessions") == [("openai-agents", 3)]
    assert ctxhealth.sql(COUNTS, store=tmp_path / "hosts").fetchall() == [(3, 2)]


def test_a_call_in_flight_at_stop_is_still_recorded():
    async def stop(request):
        ctxhealth.stop()

    ctxhealth.start()
    with Loopback(script_of(*HEALTHY)) as server:
        run(agent_for(server, "chat", on_request=stop))
    assert rows("SELECT input_tokens FROM steps") == [(1_005,)]
    assert get_trace_processors() == ()


@pytest.mark.parametrize(
    ("state", "stream"), [("watched", False), ("watched", True), ("tracing disabled", True), ("removed", False)]
)
def test_exactly_the_calls_that_will_be_recorded_are_claimed(api, stream, state):
    in_calls, in_tools = [], []

    async def note(request):
        in_calls.append(claims.is_claimed())

    async def stock(item: str) -> str:
        in_tools.append(claims.is_claimed())
        return "Five."

    watch()
    if state == "removed":
        set_trace_processors([])
    with Loopback(script_of(asks(("stock", "bolts")))) as server:
        config = RunConfig(tracing_disabled=state == "tracing disabled")
        run(agent_for(server, api, tools=[stock], on_request=note), stream=stream, run_config=config)
    assert (in_calls, in_tools) == ([state == "watched"] * 2, [False])
    assert rows(COUNTS) == [(2, 1) if state == "watched" else (0, 0)]


def test_nothing_is_kept_after_a_run():
    spans = []

    class Spy(ContextHealthProcessor):
        def on_span_end(self, span):
            spans.append(weakref.ref(span))
            super().on_span_end(span)

    set_trace_processors([spy := Spy()])
    with Loopback(script_of(*HEALTHY)) as server:
        run(agent_for(server, "responses"))
    ctxhealth.flush()
    gc.collect()
    assert {span() for span in spans} == {None}
    assert (spy._tree._nodes, len(spy._tree._roots)) == ({}, 0)


def test_a_fault_of_ours_reaches_neither_the_host_nor_the_sdk(monkeypatch, own_faults, caplog):
    monkeypatch.setattr(processor, "read_call", lambda data: 1 / 0)
    watching = watch()
    with Loopback(script_of(*HEALTHY)) as server:
        assert run(agent_for(server, "chat")).final_output == "All counted."
    assert sum(own_faults.values()) == 3
    assert [record.name for record in caplog.records] == ["ctxhealth"]
    assert not watching._tree._nodes
    own_faults.clear()


def test_start_before_the_sdk_is_imported():
    code = """
import sys, ctxhealth
ctxhealth.start()
assert "agents" not in sys.modules
from ctxhealth_openai_agents import ContextHealthProcessor
from agents import get_trace_processors, set_trace_processors
print([isinstance(each, ContextHealthProcessor) for each in get_trace_processors()])
set_trace_processors([])
"""
    # The first is the SDK's exporter, which is given nothing to send.
    assert python("-c", code, OPENAI_AGENTS_DISABLE_TRACING="1") == "[False, True]\n"


def test_start_ignores_an_applications_own_agents_module(tmp_path):
    (tmp_path / "agents.py").write_text("name = 'ours'")
    assert (
        python("-c", "import ctxhealth; ctxhealth.start(); import agents; print(agents.name)", cwd=tmp_path) == "ours\n"
    )


def test_the_example_runs():
    script = [
        Reply(calls=[Call("transfer_to_shipping")]),
        Reply(calls=[Call("track_parcel", {"order": 4417})]),
        "Soon.",
    ]
    with Loopback(script) as server:
        example = ROOT / "examples" / "openai_agents_agent.py"
        printed = python(example, OPENAI_API_KEY="unused", OPENAI_BASE_URL=server.openai_url)
    assert printed.startswith("Soon.\n")
    assert rows("SELECT agent FROM steps ORDER BY step") == [("desk",), ("shipping",), ("shipping",)]
