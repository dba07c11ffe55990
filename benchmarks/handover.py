"""Checks that a handover's cost is linear, and measures changes of mind: `python benchmarks/handover.py`.

The cost is the CPU time to add every message to a `ContextManager` and build one package, as the median of 3
conversations, none of whose sentences repeats another's. Exits 1 if 10,000 messages cost more than 12 times 1,000.
"""

import itertools
import json
import logging
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import ctxhealth
from ctxhealth.handover.state import State
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text

SHORT, LONG = 1_000, 10_000
CONVERSATIONS = 3
BOUND = 12
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
SYLLABLES = ["ba", "dor", "fen", "gi", "kal", "lum", "mo", "nar", "pex", "ru", "sil", "tov", "vun", "zek"]


def conversation(seed: int) -> Iterator[dict]:
    """Rules, decisions and tasks pile up without end, in the same few common words."""
    rng = random.Random(seed)
    for number in itertools.count():
        name, ticket = "".join(rng.choices(SYLLABLES, k=5)), f"TK-{seed}{number:06}"
        first, second = rng.sample(DAYS, 2)
        call = {"name": "get_ticket", "arguments": json.dumps({"ticket_id": ticket})}
        record = {"ticket_id": ticket, "service": name, "notes": [{"note_id": f"N{seed}{number:06}", "text": "slow"}]}
        yield {"role": "user", "content": f"Never restart the {name} service. Let's deploy {name} on {first}."}
        yield {"role": "assistant", "tool_calls": [{"id": ticket, "type": "function", "function": call}]}
        yield {"role": "tool", "tool_call_id": ticket, "content": json.dumps(record)}
        yield {"role": "user", "content": f"Actually, deploy {name} on {second} instead. Please close {ticket}."}
        yield {"role": "assistant", "content": f"I have closed {ticket}. Who owns the {name} service?"}


def cost(size: int, seed: int) -> float:
    messages = list(itertools.islice(conversation(seed), size))
    began = time.process_time()
    manager = ctxhealth.ContextManager()
    for message in messages:
        manager.add_message(message)
    package = manager.build_handover_package(max_tokens=2_000)
    seconds = time.process_time() - began
    if len(package.atoms) + len(package.left_out) < size:
        sys.exit("the conversation gave too few atoms")
    return seconds


def changes_of_mind() -> None:
    totals: Counter[str] = Counter()
    replaced: Counter[str] = Counter()
    label = ""
    for line in Path(__file__).with_name("handover_changes.txt").read_text(encoding="utf-8").splitlines()[1:]:
        if line.startswith("["):
            label = line.strip("[]")
            continue
        state = State()
        first, later = line.split(" | ")
        for index, text in enumerate([first, "The box arrived with a dent in it.", later]):
            state.add(Message("user", (Text(text),)), index=index)
        totals[label] += 1
        replaced[label] += any(atom.source.index == 0 and atom.status != "live" for atom in state.atoms)
    print(f"changes of mind followed      {replaced['replaced']} of {totals['replaced']}")
    print(f"live statements superseded    {replaced['kept']} of {totals['kept']}")


if __name__ == "__main__":
    logging.getLogger("ctxhealth").setLevel(logging.ERROR)
    changes_of_mind()
    cost(100, 99)  # Imports and patterns are paid for once.
    pairs = [(cost(SHORT, 10 + seed), cost(LONG, 20 + seed)) for seed in range(CONVERSATIONS)]
    short, long = map(statistics.median, zip(*pairs, strict=True))
    print(f"{SHORT:,} messages {short:.2f} s   {LONG:,} messages {long:.2f} s   ratio {long / short:.1f}")
    sys.exit(long / short > BOUND)
