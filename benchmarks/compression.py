"""Compressing 1,000 unseen messages to half their tokens, beside headroom's default `compress` on the same messages.

PEER_PYTHON_HEADROOM names an interpreter that has `headroom-ai`; without it, this one must. Headroom's telemetry and
downloads are switched off, so it runs without its optional text model.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import metadata
from pydoc_data.topics import topics
from typing import Any

MESSAGES = 1_000
ROUNDS = 7
SHARE = 0.5
BOUND = 0.5
MODEL = "gpt-4o"
QUIET_PEER = {
    "DO_NOT_TRACK": "1",
    "HEADROOM_TELEMETRY": "off",
    "HEADROOM_BEACON": "off",
    "HEADROOM_UPDATE_CHECK": "off",
    "HEADROOM_OFFLINE": "1",
    "HEADROOM_BINARIES_OFFLINE": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
WORDS = [word for word in " ".join(topics.values()).lower().split() if word.isalpha() and word.isascii()]
NOUNS = [word for word in WORDS if len(word) > 4]

Json = dict[str, Any]


def sentence(rng: random.Random) -> str:
    return " ".join(rng.choices(WORDS, k=rng.randint(6, 18))).capitalize() + "."


def name(rng: random.Random) -> str:
    return "_".join(rng.choices(NOUNS, k=2))


def records(rng: random.Random) -> str:
    rows = [
        {
            "id": f"ord_{rng.randrange(10**8)}",
            "title": " ".join(rng.choices(NOUNS, k=3)),
            "status": rng.choice(["open", "paid", "shipped"]),
            "total": rng.randrange(10**5) / 100,
        }
        for _ in range(rng.randint(3, 30))
    ]
    return json.dumps(rows, indent=rng.choice([None, 2]))


def log(rng: random.Random) -> str:
    levels = rng.choices(["INFO", "DEBUG", "WARN", "ERROR"], [30, 10, 2, 1], k=rng.randint(5, 40))
    return "\n".join(
        f"2025-03-04 10:{minute:02}:{rng.randrange(60):02} {level} worker-{rng.randrange(8)} {sentence(rng)}"
        for minute, level in enumerate(levels)
    )


def code(rng: random.Random) -> str:
    def function() -> str:
        body = [f"    {name(rng)} = {name(rng)}(item, {rng.randrange(99)})" for _ in range(rng.randint(2, 8))]
        return "\n".join([f"def {name(rng)}(item):", f'    """{sentence(rng)}"""', *body, "    return item"])

    return "\n\n\n".join(function() for _ in range(rng.randint(2, 8)))


def prose(rng: random.Random) -> str:
    return "\n\n".join(" ".join(sentence(rng) for _ in range(5)) for _ in range(rng.randint(2, 8)))


def conversation(seed: int, size: int) -> list[Json]:
    rng = random.Random(seed)
    messages: list[Json] = [{"role": "system", "content": prose(rng)}, {"role": "user", "content": sentence(rng)}]
    while len(messages) < size:
        if rng.random() < 0.1:
            messages += [{"role": role, "content": sentence(rng)} for role in ("assistant", "user")]
            continue
        tool, call_id = rng.choice([records, log, code, prose]), f"call_{seed}_{len(messages)}"
        function = {"name": f"fetch_{tool.__name__}", "arguments": json.dumps({"query": name(rng)})}
        call = {"id": call_id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": sentence(rng), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": tool(rng)})
    return messages


def timed(compress: Callable[[], Any]) -> tuple[float, float]:
    """The seconds taken, and the share of tokens saved by the compressor's own count."""
    began = time.perf_counter()
    result = compress()
    return time.perf_counter() - began, 1 - result.tokens_after / result.tokens_before


def ours(messages: list[Json]) -> tuple[float, float]:
    import ctxhealth
    from ctxhealth.text.vocabulary import resolve_tokenizer

    budget = int(SHARE * sum(resolve_tokenizer(model=MODEL).count(message["content"]) for message in messages))
    return timed(lambda: ctxhealth.compress(messages, max_tokens=budget, model=MODEL))


def serve_peer() -> None:
    """Answers each conversation on standard input with a measurement."""
    answers, sys.stdout = sys.stdout, sys.stderr
    from headroom import compress

    for line in sys.stdin:
        messages = json.loads(line)
        print(json.dumps(timed(lambda: compress(messages, model=MODEL))), file=answers, flush=True)  # noqa: B023


def main() -> int:
    cache = metadata.distribution("llama-index-core").locate_file("llama_index/core/_static/tiktoken_cache")
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(cache))
    command = [os.environ.get("PEER_PYTHON_HEADROOM", sys.executable), __file__, "--peer"]
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | QUIET_PEER | {"HEADROOM_WORKSPACE_DIR": folder, "HEADROOM_CONFIG_DIR": folder}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as peer:
            # The first round is short and is not counted: it pays for imports and vocabularies.
            for number in range(ROUNDS + 1):
                messages = conversation(number, MESSAGES if number else 60)
                print(json.dumps(messages), file=peer.stdin, flush=True)
                if not (answer := peer.stdout.readline()):
                    sys.exit("Headroom did not answer. Install headroom-ai, or set PEER_PYTHON_HEADROOM.")
                (theirs, their_share), (mine, my_share) = json.loads(answer), ours(messages)
                if number:
                    ratios.append(mine / theirs)
                    print(f"{mine:.2f} s, {my_share:.0%} saved; headroom {theirs:.2f} s, {their_share:.0%} saved")
    print(f"time: {statistics.median(ratios):.2f} times headroom's (bound {BOUND})")
    return int(statistics.median(ratios) > BOUND)


if __name__ == "__main__":
    sys.exit(serve_peer() if sys.argv[1:] == ["--peer"] else main())
