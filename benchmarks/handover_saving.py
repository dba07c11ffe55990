"""Checks that keeping a manager's state in the store is linear: `python benchmarks/handover_saving.py`.

Each message is saved as it is added, in a session that began with a full package. Then another manager picks the
session up. Exits 1 if 10,000 messages cost more than 12 times the CPU time or the bytes of 1,000.
"""

import itertools
import logging
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import ctxhealth
from handover import BOUND, LONG, SHORT, conversation

_SIZE = "SELECT sum(length(value)) FROM shelves WHERE shelf = ?"


def cost(size: int, seed: int) -> tuple[float, int]:
    messages = list(itertools.islice(conversation(seed), size))
    with tempfile.TemporaryDirectory() as store:
        manager = ctxhealth.ContextManager(store=store)
        manager.add_messages(list(itertools.islice(conversation(seed + 50), 100)))
        _, session_id = manager.handover_to_new_session(max_tokens=600)
        began, cpu_began = time.perf_counter(), time.process_time()
        for message in messages:
            manager.add_message(message)
        added, cpu = time.perf_counter(), time.process_time() - cpu_began
        picked_up = ctxhealth.ContextManager(session_id=session_id, store=store)
        loaded = time.perf_counter()
        if picked_up.atoms != manager.atoms:
            sys.exit("the saved state differs")
        with closing(sqlite3.connect(Path(store, "state.sqlite"))) as db:
            [(stored,)] = db.execute(_SIZE, [f"handover/{session_id}"])
    print(
        f"{size:>6,} messages   CPU {cpu:.2f} s   wall {(added - began) / size * 1000:.1f} ms each"
        f"   {stored / 1e6:.2f} MB   picked up in {loaded - added:.2f} s"
    )
    return cpu, stored


if __name__ == "__main__":
    logging.getLogger("ctxhealth").setLevel(logging.ERROR)
    cost(100, 1)  # Imports and patterns are paid for once.
    cpu, stored = (long / short for short, long in zip(cost(SHORT, 2), cost(LONG, 3), strict=True))
    print(f"ratios: CPU {cpu:.1f}, bytes {stored:.1f}")
    sys.exit(max(cpu, stored) > BOUND)
