import logging
import queue
import sys
import threading

import pytest

from ctxhealth import Detector, Monitor, flush, hookimpl, sql
from ctxhealth.plugins.registry import manager
from runtime.support import go_round, loop, rows


@pytest.fixture
def install():
    class Plugin:
        @hookimpl
        def ctxhealth_detectors(self):
            return detectors

    detectors, plugin = [], Plugin()
    manager().register(plugin)
    yield detectors.append
    manager().unregister(plugin)


def test_a_finding_arrives_while_the_run_goes_on_and_on_another_thread():
    heard = queue.Queue()
    with Monitor(on_finding=lambda finding: heard.put((finding, threading.current_thread()))).run("live") as run:
        go_round(run)
        finding, thread = heard.get(timeout=30)
    assert (finding.kind, finding.step, finding.session_id) == ("loop", 2, "live")
    assert thread is not threading.current_thread()


def test_a_finding_is_logged_at_its_severity_without_its_evidence(caplog):
    loop(Monitor(), "logged", rounds=6)
    flush()
    records = [record for record in caplog.records if record.name == "ctxhealth.findings"]
    assert [record.levelno for record in records] == [logging.WARNING, logging.ERROR]
    assert "session logged" in records[0].getMessage()
    assert "empty shelf" in records[0].finding.evidence
    assert "empty shelf" not in caplog.text


async def asynchronous(finding):
    pass


@pytest.mark.parametrize("callback", [lambda finding: 1 / 0, sys.exit, lambda finding: asynchronous(finding)])
def test_a_broken_callback_is_logged_once_and_stops_nothing(callback, own_faults, caplog):
    monitor = Monitor(on_finding=callback)
    for _ in range(2):
        loop(monitor)
        assert flush()
    assert rows("SELECT count(*) FROM findings") == [(2,)]
    assert list(own_faults.values()) == [2]
    assert caplog.text.count("ctxhealth: on_finding") == 1
    own_faults.clear()


def test_a_broken_log_filter_does_not_silence_the_callback(own_faults, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ctxhealth.findings"), "filters", [lambda record: 1 / 0])
    heard = []
    loop(Monitor(on_finding=heard.append))
    flush()
    assert [finding.kind for finding in heard] == ["loop"]
    assert own_faults.pop("a finding could not be logged") == 1


def test_a_callback_may_flush_and_finds_its_finding_in_the_store():
    seen = []
    loop(Monitor(on_finding=lambda finding: seen.append((flush(), sql("SELECT kind FROM findings").fetchall()))))
    assert flush()
    assert seen == [(True, [("loop",)])]


def test_a_detector_that_raises_costs_only_its_own_findings(install, own_faults):
    class Broken(Detector):
        def on_request(self, change):
            raise RuntimeError("broken")

    install(Broken)
    loop(Monitor())
    assert rows("SELECT steps, warnings FROM sessions") == [(4, 1)]
    ((fault, count),) = own_faults.items()
    assert ("Broken" in fault, count) == (True, 4)
    own_faults.clear()


def test_a_detector_is_shown_only_what_is_new_and_does_not_hold_the_agent(install):
    agent_done, shown = threading.Event(), []

    class Slow(Detector):
        def on_request(self, change):
            shown.append((agent_done.wait(30), [message.role for _, message in change.added]))

    install(Slow)
    loop(Monitor())
    agent_done.set()
    flush()
    assert shown == [(True, ["user"]), *[(True, ["tool"])] * 3]
