"""One suite for every adapter's guard. Each model here decides from what its request holds.

An adapter's tests subclass `GuardScenarios`, and say how its real framework runs a guarded agent. Where a framework
offers no way to do something, its subclass overrides that test to show what happens instead.
"""

import asyncio
import itertools
import re

import pytest

from ctxhealth import Guard, RunHalted, Session, healing_stats, report, session
from loopback import Call, Failure, Loopback, Reply, Usage
from scenarios import alarms, rows

TASK = "Find out how much stock is left."
RULE = "Never reserve more than ten items."
KEY = "sk-proj-" + "Zq8Lm2Xc7Vb4Nr6Tk1Wd9Hs3Jf5Gy0Pa" * 2
NOTE = "[ctxhealth]"
PAGES = 12


def stock(item: str) -> str:
    """Count what is left of an item."""
    return f"{len(item)} {item} left"


def settings() -> str:
    """Show the warehouse's settings."""
    return f"region=north\nOPENAI_API_KEY={KEY}"


def reader():
    """A tool with long results, and the list of its uses."""
    read = []

    def ledger(page: int) -> str:
        """Read one page of the ledger."""
        read.append(page)
        lines = (f"Pallet {page * 100 + n} went to aisle {n * page % 17} and was counted twice." for n in range(40))
        return "\n".join([f"Page {page} of the ledger.", *lines])

    return ledger, read


def reads_every_page(request):
    page = max(map(int, re.findall(r"Page (\d+) of the ledger", request.text)), default=0)
    return Reply(calls=[Call("ledger", {"page": page + 1})]) if page < PAGES else "All counted."


def stuck(request):
    return Reply(calls=[Call("stock", {"item": "bolts"})])


def stuck_until(notes):
    return lambda request: "All counted." if request.text.count(NOTE) >= notes else stuck(request)


def counts(number, usage=None):
    """Asks for `number` different items, one after the other."""

    def model(request):
        done = max(map(int, re.findall(r"shelf-(\d+)", request.text)), default=0)
        calls = [Call("stock", {"item": f"shelf-{done + 1}"})] if done < number else []
        return Reply(None if calls else "All counted.", calls=calls, usage=usage)

    return model


def acts():
    return rows("SELECT step, action, fault, recovered FROM interventions")


def grows(earlier, later):
    return later.text.startswith(earlier.text)


class GuardScenarios:
    def run(self, server, task, tools, guard, *, stream=False, edit=None, model=None):
        """Run an agent with scenarios.INSTRUCTIONS, these tools and the guard to its end, and return its answer.

        The model is "gpt-4o" or "claude-sonnet-4-5" unless one is named, with retries off and at least 30 turns
        allowed. `edit` names what the application does to its own history before the guard sees it, from the request
        that holds three tool results on. With "forget" it keeps only the system prompt, a user message that says
        "Carry on." and the last two calls with their results. With "orphan" it drops the first reply, but not its
        result.
        """
        raise NotImplementedError

    async def arun(self, server, task, tools, guard, *, stream=False, edit=None, model=None):
        raise NotImplementedError

    def play(self, script, guard, *, task=TASK, tools=(stock,), window=None, mode="sync", **options):
        with Loopback(script, window=window) as self.server, session("guarded"):
            arguments = self.server, task, list(tools), guard
            return self.run(*arguments, **options) if mode == "sync" else asyncio.run(self.arun(*arguments, **options))

    def halted(self, script, guard, **options):
        with pytest.raises(RunHalted) as raised:
            self.play(script, guard, **options)
        assert raised.value.session_id == "guarded"
        return raised.value

    @property
    def sent(self):
        return self.server.requests

    def test_a_healthy_run_is_left_alone(self):
        assert self.play(counts(3), Guard(max_steps=4, max_cost_usd=1)) == "All counted."
        assert (len(self.sent), acts(), alarms("guarded")) == (4, [], [])
        assert rows("SELECT steps, tool_calls FROM sessions") == [(4, 3)]
        assert "Guard" not in str(report())

    @pytest.mark.parametrize(
        ("limit", "value", "mode", "stream"),
        [("max_steps", 3, "sync", False), ("max_tokens", 30_010, "async", True), ("max_cost_usd", 0.07, "sync", True)],
    )
    def test_a_limit_ends_the_run(self, limit, value, mode, stream):
        halt = self.halted(counts(99, Usage(10_000, 1)), Guard(**{limit: value}), mode=mode, stream=stream)
        assert (halt.reason, len(self.sent)) == (limit, 3)
        assert acts() == [(3, "halt", None, None)]

    @pytest.mark.parametrize(("mode", "stream"), [("sync", False), ("async", True)])
    def test_a_graceful_stop_says_why(self, mode, stream):
        answer = self.play(counts(99), Guard(max_steps=2, on_halt="stop"), mode=mode, stream=stream)
        assert answer == "The agent was stopped, as it has used all of its 2 steps."
        assert (len(self.sent), rows("SELECT count(*) FROM steps")) == (2, [(2,)])

    def test_a_cost_limit_without_a_price_is_refused(self):
        halt = self.halted(counts(1), Guard(max_cost_usd=1, on_halt="stop"), model="home-made-7b")
        assert (halt.reason, self.sent) == ("unpriced_model", [])

    def test_a_nudge_ends_a_loop(self):
        assert self.play(stuck_until(1), Guard()) == "All counted."
        assert acts() == [(3, "nudge", "loop", True)]
        assert self.sent[-1].text.splitlines()[-1].startswith(f"{NOTE} You have called stock 3 times")

    @pytest.mark.parametrize(("action", "results"), [("cut", 1), ("rollback", 0)])
    def test_a_loop_is_taken_out(self, action, results):
        assert self.play(stuck_until(2), Guard(on_loop=["nudge", action, "halt"]), mode="async") == "All counted."
        assert acts() == [(3, "nudge", "loop", True), (4, action, "loop", True)]
        assert len(self.sent[-1].tool_results) == results
        assert alarms("guarded") == [("loop", "warning", 2)]
        assert not Session.load("guarded").is_poisoned

    def test_a_model_that_ignores_everything_is_halted(self):
        assert (self.halted(stuck, Guard()).reason, len(self.sent)) == ("loop", 5)
        assert acts() == [(3, "nudge", "loop", False), (4, "cut", "loop", False), (5, "halt", "loop", False)]
        stats = healing_stats("guarded")
        assert (stats.faults, stats.recoveries, stats.halts) == (1, 0, 1)

    def test_a_lost_rule_is_put_back(self):
        assert self.play(counts(7), Guard(), task=f"{TASK} {RULE}", edit="forget") == "All counted."
        assert "Carry on." in self.sent[-1].text
        assert all(request.text.count(RULE) == request.text.count(TASK) == 1 for request in self.sent)
        assert acts()[0] == (3, "restore", "lost_instruction", True)
        assert healing_stats().recoveries == 1
        assert not [kind for kind, _, _ in alarms("guarded") if kind == "lost_instruction"]

    def test_a_broken_pair_is_mended(self):
        assert self.play(counts(5), Guard(), edit="orphan") == "All counted."
        assert (len(self.sent), acts()) == (6, [(3, "mend", "broken_tool_pair", True)])

    def test_a_secret_is_not_sent(self):
        script = [Reply(calls=[Call("settings")]), Reply(calls=[Call("stock", {"item": "nuts"})]), "All counted."]
        assert self.play(script, Guard(), tools=[stock, settings]) == "All counted."
        assert not any(KEY[10:30] in str(request.body) for request in self.sent)
        assert "region=north\nOPENAI_API_KEY=[secret:" in self.sent[-1].text
        assert (acts(), grows(*self.sent[-2:])) == ([(1, "redact", None, None)], True)

    def test_compression_is_rare_and_repeats_itself(self):
        ledger, read = reader()
        assert self.play(reads_every_page, Guard(context_window=5_000), tools=[ledger], window=5_000) == "All counted."
        assert (read, len(self.sent)) == (list(range(1, PAGES + 1)), PAGES + 1)
        breaks = [at for at, pair in enumerate(itertools.pairwise(self.sent), 1) if not grows(*pair)]
        assert 1 <= len(breaks) <= 3
        assert acts() == [(at, "compress", None, None) for at in breaks]
        assert alarms("guarded") == []
        assert healing_stats().saved_tokens > 10_000
        assert f"about {healing_stats().saved_tokens:,} input tokens" in str(report())

    @pytest.mark.parametrize(("mode", "stream"), [("sync", False), ("async", True)])
    def test_an_overflow_is_repaired_and_no_tool_runs_twice(self, mode, stream):
        ledger, read = reader()
        assert self.play(reads_every_page, Guard(), tools=[ledger], window=5_000, mode=mode, stream=stream)
        assert (read, len(self.sent)) == (list(range(1, PAGES + 1)), PAGES + 2)
        [(failed,)] = rows("SELECT step FROM steps WHERE error IS NOT NULL")
        assert acts()[0] == (failed + 1, "retry", "overflow", True)
        assert healing_stats().recoveries == 1

    def test_an_invalid_history_is_repaired(self):
        assert self.play(counts(5), Guard(mend_pairs=False), edit="orphan") == "All counted."
        assert acts()[0] == (4, "retry", "invalid_history", True)

    def test_repairs_are_bounded(self):
        def model(request):
            seen.append(request)
            return reads_every_page(request) if len(seen) <= 8 else Failure.overflow()

        seen, (ledger, read) = [], reader()
        with pytest.raises(Exception, match=r"context|too long"):
            self.play(model, Guard(max_retries=1), tools=[ledger])
        assert (len(read), len(self.sent), acts()) == (8, 10, [(9, "retry", "overflow", False)])

    def test_a_transient_error_is_left_to_the_sdk(self):
        with pytest.raises(Exception, match="Rate limit"):
            self.play(lambda request: Failure.rate_limit(), Guard())
        assert acts() == []
