"""What must hold for a watched framework under `start(guard=)`, whose adapter has no guard of its own."""

import pytest

import ctxhealth
from ctxhealth import Guard, RunHalted, Session
from guard_scenarios import NOTE, acts, counts, stuck, stuck_until
from loopback import Loopback
from loopback.request import canonical_json
from scenarios import alarms, rows


def assert_steps_are(requests):
    [(session_id,)] = rows("SELECT session_id FROM sessions")
    for step, request in zip(Session.load(session_id).steps, requests, strict=True):
        said = [text for tool in step.tools for text in (tool.name, tool.description, canonical_json(tool.parameters))]
        for message in step.request:
            said += [message.text, *(result.text for result in message.tool_results)]
            said += [text for call in message.tool_calls for text in (call.name, canonical_json(call.arguments))]
        assert "\n".join(said).split() == request.text.split()
        assert step.reply
    return session_id


class StartGuardCases:
    """`run` plays an agent named "clerk" that has the tool `stock`, and returns its answer."""

    @pytest.fixture(autouse=True)
    def _stopped(self):
        yield
        ctxhealth.stop()

    def play(self, script, guard, **options):
        ctxhealth.start(guard=guard)
        with Loopback(script) as self.server:
            return self.run(self.server, **options)

    def test_a_nudge_is_sent_and_each_step_is_recorded_once_as_sent(self):
        assert self.play(stuck_until(1), Guard()) == "All counted."
        assert [request.text.count(NOTE) for request in self.server.requests] == [0, 0, 0, 1]
        assert alarms(assert_steps_are(self.server.requests)) == [("loop", "warning", 2)]
        assert acts() == [(3, "nudge", "loop", True)]
        assert rows("SELECT DISTINCT framework, agent FROM steps") == [(self.framework, "clerk")]
        assert rows("SELECT count(*), count(duration_ms) FROM tool_calls") == [(3, 3)]

    def test_a_limit_ends_the_run(self):
        with pytest.raises(RunHalted, match="all of its 2 steps"):
            self.play(counts(99), Guard(max_steps=2))
        assert len(self.server.requests) == 2
        assert_steps_are(self.server.requests)

    def test_a_halted_loop_is_not_started_again(self):
        with pytest.raises(RunHalted):
            self.play(stuck, Guard(on_loop=["halt"]))
        assert (len(self.server.requests), acts()) == (3, [(3, "halt", "loop", False)])

    def test_a_streamed_run_stops_gracefully(self):
        answer = self.play(counts(99), Guard(max_steps=2, on_halt="stop"), stream=True)
        assert (answer, len(self.server.requests)) == ("The agent was stopped, as it has used all of its 2 steps.", 2)
        assert_steps_are(self.server.requests)
