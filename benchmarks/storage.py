"""Checks that a session's bytes grow with what is new in it, not with all that is resent.

Run `python benchmarks/storage.py`. It exits 1 if twice the steps take more than 2.3 times the bytes.
"""

from __future__ import annotations

import itertools
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ctxhealth

STEPS = (2_000, 4_000)
BOUND = 2.3
# A live session is folded many times, and each fold leaves some blocks part full.
STEPS_PER_FOLD = 250
VOCABULARY = 5_000
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
TOOLS = ("search", "read_file", "run_tests")
OPTIONS = {
    "model": "scripted",
    "temperature": 0,
    "tools": [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS],
}

Json = dict[str, Any]


def turns() -> Iterator[tuple[Json, Json]]:
    """Each reply and what answers it: four tool calls, then a word with the user. No two messages are alike."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmfwypvbgk", k=chance.randint(2, 10))) for _ in range(VOCABULARY)]
    # Word frequencies fall off as in natural language, so that the text compresses about as well.
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def text(least: int, most: int) -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=chance.randint(least, most)))

    for number in itertools.count():
        if number % 5 == 4:
            yield {"role": "assistant", "content": text(30, 120)}, {"role": "user", "content": text(10, 60)}
        else:
            function = {"name": chance.choice(TOOLS), "arguments": json.dumps({"query": text(4, 12)})}
            call = {"id": f"call_{chance.randbytes(12).hex()}", "type": "function", "function": function}
            result = {"role": "tool", "tool_call_id": call["id"], "content": text(20, 400)}
            yield {"role": "assistant", "content": None, "tool_calls": [call]}, result


def measure(steps: int, store: Path) -> tuple[int, int, int]:
    """Bytes of the store, of each message once as JSON, and of each request and reply whole as JSON."""
    history: list[Json] = [{"role": "user", "content": "Find out why the nightly build is slow."}]
    once, whole = size(history), 0
    with ctxhealth.Monitor(store=store).run("growing") as run:
        for number, (reply, answer) in enumerate(itertools.islice(turns(), steps), 1):
            run.model_call(history, OPTIONS).returned(reply)
            for call in reply.get("tool_calls", ()):
                function = call["function"]
                run.tool_call(function["name"], function["arguments"], call_id=call["id"]).returned(answer)
            whole += once + size(OPTIONS) + size(reply)
            once += size(reply) + size(answer)
            history += [reply, answer]
            if number % STEPS_PER_FOLD == 0:
                ctxhealth.flush(store=store, timeout=300)
    if not ctxhealth.flush(store=store, timeout=300):
        sys.exit("the store could not be flushed")
    stored = sum(file.stat().st_size for file in store.iterdir())
    loaded = ctxhealth.Session.load("growing", store=store).steps
    if len(loaded) != steps or len(loaded[-1].request) != len(history) - 2:
        sys.exit("the session did not load back whole")
    return stored, once, whole


def size(data: object) -> int:
    return len(json.dumps(data, separators=(",", ":")))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        short, long = (measure(steps, Path(scratch, str(steps))) for steps in STEPS)
    print(f"{'':28}{STEPS[0]:>10,} steps{STEPS[1]:>10,} steps{'ratio':>8}")
    for name, few, many in zip(
        ("store", "each message once, JSON", "each request whole, JSON"), short, long, strict=True
    ):
        print(f"{name:28}{few / 1e6:>13,.2f} MB{many / 1e6:>13,.2f} MB{many / few:>8.2f}")
    ratio = long[0] / short[0]
    print(f"Whole requests take {long[2] / long[0]:,.0f} times the store's bytes at {STEPS[1]:,} steps.")
    print(f"The store's ratio of {ratio:.2f} is {'within' if ratio <= BOUND else 'over'} the bound of {BOUND}.")
    return int(ratio > BOUND)


if __name__ == "__main__":
    sys.exit(main())
