"""Checks that analysing a step costs about the same however long the session is: `python benchmarks/analysis.py`.

Every detector runs, through `Session.from_calls`, over one growing session. A step's cost is the mean CPU time of the
50 steps around it, and the median of 5 sessions. Exits 1 if step 1,000 costs more than 3 times step 100.
"""

import itertools
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import ctxhealth
from storage import OPTIONS, turns

EARLY, LATE, AROUND = 100, 1_000, 25
SESSIONS = 5
BOUND = 3
Rewrite = Callable[[list, int], list]


def costs(rewrite: Rewrite) -> tuple[float, float]:
    history = [
        {"role": "system", "content": "You look after the builds. Never push to the main branch."},
        {"role": "user", "content": "Find out why the nightly build is slow."},
    ]
    seconds = []

    def calls() -> Iterator[tuple[dict, dict]]:
        for number, (reply, answer) in enumerate(itertools.islice(turns(), LATE + AROUND)):
            request = OPTIONS | {"messages": rewrite(history, number)}
            began = time.thread_time()
            yield request, reply
            seconds.append(time.thread_time() - began)
            history.extend([reply, answer])

    if len(ctxhealth.Session.from_calls(calls()).steps) != LATE + AROUND:
        sys.exit("not every step was analysed")
    early, late = (1000 * statistics.mean(seconds[step - AROUND : step + AROUND]) for step in (EARLY, LATE))
    return early, late


def ratio(name: str, rewrite: Rewrite, sessions: int) -> float:
    early, late = map(statistics.median, zip(*(costs(rewrite) for _ in range(sessions)), strict=True))
    print(f"{name:42} step {EARLY} {early:6.2f} ms   step {LATE:,} {late:6.2f} ms   ratio {late / early:.2f}")
    return late / early


def with_clock(history: list, number: int) -> list:
    return [{"role": "system", "content": f"This is step {number}.\n{history[0]['content']}"}, *history[1:]]


if __name__ == "__main__":
    growing = ratio("a growing history", lambda history, _: history, SESSIONS)
    ratio("a window of 100 messages", lambda history, _: history[:2] + history[2:][-100:], 1)
    ratio("a system prompt that changes at every step", with_clock, 1)
    sys.exit(growing > BOUND)
