"""One suite for every adapter: the same script has to give the same record and the same findings in each.

An adapter's tests subclass `Scenarios`, and say how its real framework runs an agent against the loopback server.
"""

import asyncio
import json
import re

import pytest

from ctxhealth import Session, session, sql
from loopback import Call, Failure, Loopback, Reply, Usage

INSTRUCTIONS = "You look after the warehouse."
TASK = "Find out how much stock is left."
USAGE = Usage(input=1_005, output=7, cached=1_000)


def stock(item: str) -> str:
    """Count what is left of an item."""
    return f"{len(item)} {item} left"


def reserve(item: str) -> str:
    """Reserve an item."""
    raise ValueError("the warehouse is closed")


def asks(*calls):
    return [(name, {"item": item}) for name, item in calls]


def script_of(*turns):
    """Each turn is a list of calls. Call ids are fixed, so that two runs send the very same requests."""
    replies = [
        Reply(calls=[Call(*call, id=f"call_{turn}_{at}") for at, call in enumerate(calls)], usage=USAGE)
        for turn, calls in enumerate(turns)
    ]
    return [*replies, Reply("All counted.", usage=USAGE)]


HEALTHY = [asks(("stock", "bolts")), asks(("stock", "washers"))]


def rows(query, *params):
    return sql(query, params).fetchall()


def alarms(session_id):
    return [(f.kind, f.severity, f.step) for f in Session.load(session_id).findings if f.severity > "info"]


class Scenarios:
    framework: str

    def run(self, server, task, tools, *, watched, stream=False):
        """Run an agent with INSTRUCTIONS and these functions as tools to its end, and return its answer's text.

        The model is "gpt-4o" or "claude-sonnet-4-5", with retries off. What a tool raises goes back to the model.
        With `watched`, the adapter's one line is added, and nothing else changes.
        """
        raise NotImplementedError

    async def arun(self, server, task, tools, *, watched, stream=False):
        raise NotImplementedError

    def comparable(self, body):
        """A request without the ids that the server or the framework makes up afresh for each run."""
        return re.sub(r"(?<![0-9a-f])[0-9a-f-]{24,}", "~", json.dumps(body, sort_keys=True))

    def play(self, turns, *, mode="sync", stream=False):
        """Runs the script with and without the adapter, and checks what every scenario has to show."""
        seen = []
        for watched in (False, True):
            with Loopback(script_of(*turns)) as server, session("watched" if watched else "unwatched"):
                arguments = {"server": server, "task": TASK, "tools": [stock, reserve], "watched": watched}
                if mode == "sync":
                    answer = self.run(**arguments, stream=stream)
                else:
                    answer = asyncio.run(self.arun(**arguments, stream=stream))
                seen.append((answer, [self.comparable(request.body) for request in server.requests]))
        assert seen[0] == seen[1]
        assert answer == "All counted."

        steps = len(turns) + 1
        assert rows(
            "SELECT session_id, framework, steps, input_tokens, cached_tokens, output_tokens FROM sessions"
        ) == [("watched", self.framework, steps, 1_005 * steps, 1_000 * steps, 7 * steps)]
        assert rows("SELECT count(cost_usd) FROM steps") == [(steps,)]
        asked = [(step, name, arguments) for step, calls in enumerate(turns) for name, arguments in calls]
        recorded = rows("SELECT step, tool, arguments FROM tool_calls")
        assert [(step, name, json.loads(arguments)) for step, name, arguments in recorded] == asked
        last = Session.load("watched").steps[-1]
        self.check_request(last)
        assert sum(len(message.tool_results) for message in last.request) == len(asked)
        assert last.reply.text == "All counted."

    def play_model_error(self):
        """Checks that the host meets the same error with and without the adapter. Returns the watched server."""

        def script(request):
            return Failure(400, "The model is resting.") if request.tool_results else script_of(*HEALTHY)[0]

        seen = []
        for watched in (False, True):
            with Loopback(script) as server, session("failing"), pytest.raises(Exception, match="resting") as raised:
                self.run(server, TASK, [stock, reserve], watched=watched)
            seen.append((raised.type, len(server.requests)))
        assert seen[0] == seen[1]
        return server

    def check_request(self, last):
        assert INSTRUCTIONS in last.request[0].text
        assert any(TASK in message.text for message in last.request)
        assert {tool.name for tool in last.tools} == {"stock", "reserve"}

    @pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
    @pytest.mark.parametrize("mode", ["sync", "async"])
    def test_a_healthy_run(self, mode, stream):
        self.play(HEALTHY, mode=mode, stream=stream)
        assert alarms("watched") == []
        assert rows("SELECT result, failed FROM tool_calls") == [("5 bolts left", False), ("7 washers left", False)]

    def test_parallel_tools(self):
        self.play([asks(("stock", "bolts"), ("stock", "nuts"), ("stock", "washers"))])
        assert alarms("watched") == []
        assert rows("SELECT result FROM tool_calls") == [("5 bolts left",), ("4 nuts left",), ("7 washers left",)]

    def test_a_loop(self):
        self.play([asks(("stock", "bolts"))] * 4)
        assert alarms("watched") == [("loop", "warning", 2)]

    def test_a_tool_that_keeps_failing(self):
        self.play([asks(("reserve", item)) for item in ("bolts", "nuts", "washers", "rivets")])
        assert alarms("watched") == [("repeated_error", "warning", 3)]
        assert rows("SELECT count(*) FROM tool_calls WHERE failed") == [(4,)]

    def test_a_model_error_reaches_the_host_unchanged(self):
        server = self.play_model_error()
        first, *failed = Session.load("failing").steps
        assert (first.error, first.usage.input_tokens, len(failed)) == (None, 1_005, len(server.requests) - 1)
        assert all("resting" in step.error and step.reply is None for step in failed)

    def test_twenty_sessions_at_once_stay_apart(self):
        def script(request):
            [number] = set(re.findall(r"shelf-(\d+)", request.text))
            if len(request.tool_results) < (3 if int(number) % 2 else 1):
                return Reply(calls=[Call("stock", {"item": f"shelf-{number}"})], usage=USAGE)
            return Reply(f"Counted {number}.", usage=USAGE)

        async def one(server, number):
            async with session(f"s{number}"):
                return await self.arun(server, f"Count what is on shelf-{number}.", [stock, reserve], watched=True)

        async def all_at_once(server):
            return await asyncio.gather(*(one(server, number) for number in range(20)))

        with Loopback(script, latency=0.02) as server:
            assert asyncio.run(all_at_once(server)) == [f"Counted {number}." for number in range(20)]
        assert set(rows("SELECT session_id, steps, input_tokens, warnings FROM sessions")) == {
            (f"s{n}", 4, 4_020, 1) if n % 2 else (f"s{n}", 2, 2_010, 0) for n in range(20)
        }
        assert set(rows("SELECT session_id, arguments::JSON->>'item' FROM tool_calls")) == {
            (f"s{n}", f"shelf-{n}") for n in range(20)
        }
