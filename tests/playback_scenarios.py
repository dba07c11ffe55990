"""One suite for every adapter: an agent is recorded against the loopback server, then run against the recording."""

from contextlib import suppress
from types import SimpleNamespace

import pytest

import scenarios
from ctxhealth import Session, session
from ctxhealth.testing import Playback, assert_healthy
from loopback import Call, Failure, Loopback, Reply
from scenarios import TASK, USAGE, reserve, stock

SCRIPT = [
    Reply(calls=[Call("stock", {"item": "bolts"}), Call("reserve", {"item": "nuts"})], usage=USAGE),
    Reply("All counted.", usage=USAGE),
]


def addresses(playback):
    """What the adapters' test helpers ask of a server."""
    return SimpleNamespace(openai_url=playback.base_url, anthropic_url=playback.base_url)


def changed_stock():
    def stock(item: str) -> str:
        """Count what is left of an item."""
        return f"no {item} left"

    return stock


class _Agent:
    agent: scenarios.Scenarios

    def run(self, server, session_id, tools=(stock, reserve), **options):
        with session(session_id):
            return self.agent.run(server, TASK, list(tools), watched=True, **options)


class PlaybackScenarios(_Agent):
    def test_the_agent_passes_against_its_recording_until_a_tool_changes(self, tmp_path):
        with Loopback(SCRIPT) as server:
            self.run(server, "recorded")
        Playback("recorded").save(file := tmp_path / "run.json")

        with Playback(file) as model:
            assert self.run(addresses(model), "played", stream=True) == "All counted."
        used = [step.usage for step in Session.load("played").steps]
        assert [(each.input_tokens, each.cached_tokens, each.output_tokens) for each in used] == [(1_005, 1_000, 7)] * 2
        assert_healthy()

        difference = r"differs from step 1.*\n.*5 bolts left\n.*no bolts left"
        with pytest.raises(AssertionError, match=difference), Playback(file) as model, suppress(Exception):
            self.run(addresses(model), "changed", [changed_stock(), reserve])


class PlaybackOfErrors(_Agent):
    def test_a_recorded_error_is_raised_as_it_was(self):
        with (
            Loopback(lambda _: Failure.overflow()) as server,
            pytest.raises(Exception, match=r"context|long") as recorded,
        ):
            self.run(server, "recorded")
        with Playback("recorded") as model, pytest.raises(recorded.type) as played:
            self.run(addresses(model), "played")
        # What follows in brackets is the response's own id.
        assert str(played.value).partition(" (")[0] == str(recorded.value).partition(" (")[0]
