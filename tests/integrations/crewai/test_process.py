"""`start()` and `stop()`, what is left behind, and whole programs."""

import gc
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from openai import OpenAI

import ctxhealth
from ctxhealth.runtime import claims
from ctxhealth_crewai import ContextHealthStepHook, listener
from ctxhealth_crewai.kickoffs import Kickoff
from integrations.crewai.crew_support import agent_for, counting, crew_of, llm_for
from loopback import Call, Failure, Loopback, Reply
from scenarios import rows

EXAMPLE = Path(__file__).parents[3] / "examples" / "crewai_crew.py"

# Starts before CrewAI is imported, and exits without a flush.
PROGRAM = """
import ctxhealth

ctxhealth.start()
from ctxhealth_crewai import ContextHealthStepHook
from crewai import LLM, Agent, Crew, Task
from crewai.events.event_bus import CrewAIEventsBus

def wrapped():
    methods = [vars(CrewAIEventsBus)["emit"], *(vars(Crew)[name] for name in ("kickoff", "akickoff", "kickoff_async"))]
    return sum(hasattr(method, "__wrapped__") for method in methods)

def work(role, **options):
    agent = Agent(role=role, goal="Count.", backstory="New.", llm=LLM(model="gpt-4o"))
    task = Task(description="Count.", expected_output="A count.", agent=agent)
    Crew(agents=[agent], tasks=[task], **options).kickoff()

work("Started")
counts = [wrapped()]
ctxhealth.stop()
counts.append(wrapped())
work("Stopped")
hook = ContextHealthStepHook()
counts.append(wrapped())
del hook
counts.append(wrapped())
work("Hooked", step_callback=ContextHealthStepHook())
print(counts)
"""


def run_python(server, *arguments):
    environment = os.environ | {"OPENAI_BASE_URL": server.openai_url, "OPENAI_API_KEY": "unused"}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def started():
    ctxhealth.start()
    yield
    ctxhealth.stop()


@pytest.mark.usefixtures("started")
@pytest.mark.parametrize("hooked", [False, True])
def test_under_start_a_call_is_recorded_once(hooked):
    with Loopback(counting) as server:
        crew_of(agent_for(server), step_callback=ContextHealthStepHook() if hooked else None).kickoff()
    assert rows("SELECT session_id, framework, steps FROM sessions") == [(ctxhealth.get_session_id(), "crewai", 2)]
    assert rows("SELECT count(*) FROM tool_calls") == [(1,)]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_only_the_calls_that_are_recorded_are_claimed(monkeypatch, stream):
    claimed, request = [], OpenAI.request

    def spy(*args, **kwargs):
        claimed.append(claims.is_claimed())
        return request(*args, **kwargs)

    def stock(item: str) -> str:
        """Count what is left of an item."""
        claimed.append(claims.is_claimed())
        return "5 left"

    monkeypatch.setattr(OpenAI, "request", spy)
    with Loopback(counting) as server:
        for hook in (ContextHealthStepHook(), None):
            agent = agent_for(server, tools=[stock], llm=llm_for(server, stream=stream))
            crew_of(agent, step_callback=hook).kickoff()
    assert claimed == [True, False, True, False, False, False]


def test_nothing_of_a_kickoff_is_kept_whether_it_succeeds_or_fails():
    hook = ContextHealthStepHook()
    with Loopback(["Done.", Failure(400, "The model is resting.")]) as server:
        crew_of(agent_for(server), step_callback=hook).kickoff()
        with pytest.raises(Exception, match="resting"):
            crew_of(agent_for(server, max_retry_limit=0), step_callback=hook).kickoff()
    assert rows("SELECT count(*) FROM sessions") == [(2,)]
    assert listener._frame.get() is None
    gc.collect()
    assert [each for each in gc.get_objects() if type(each) is Kickoff and each.crew.step_callback is hook] == []


def test_a_program_is_watched_from_start_to_stop_and_until_it_exits():
    with Loopback(["Done."] * 3) as server:
        assert run_python(server, "-c", PROGRAM).splitlines()[-1] == "[4, 0, 4, 0]"
    assert rows("SELECT agent, framework FROM steps ORDER BY 1") == [("Hooked", "crewai"), ("Started", "crewai")]


def test_the_example_runs(monkeypatch, capsys):
    script = [Reply(calls=[Call("stock", {"item": "bolts"})]), "Bolts are low.", "Please send 88 bolts."]
    with Loopback(script) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setattr(sys, "argv", [str(EXAMPLE), "any-model"])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "Please send 88 bolts." in capsys.readouterr().out
    assert rows("SELECT agent, model FROM steps ORDER BY step") == [
        (role, "any-model") for role in ("Stock keeper", "Stock keeper", "Buyer")
    ]
