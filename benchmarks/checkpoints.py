"""Compares ContextHealthSaver with LangGraph's SqliteSaver on a 200-turn thread.

Run `python benchmarks/checkpoints.py`. It exits 1 if our checkpoints take more than a twentieth of the bytes, or a turn
more than 1.3 times the time. Both write ahead and sync every commit. Our time includes waiting until every step has
been analysed and committed; the fold into DuckDB, which another process does, is shown beside it.
"""

from __future__ import annotations

import itertools
import os
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

import ctxhealth
from ctxhealth.sessions.stores import open_for_reading
from ctxhealth_langgraph import ContextHealthSaver

TURNS = 200
ROUNDS = 3
MESSAGE_CHARACTERS = 1_000
BYTES_BOUND = 1 / 20
TIME_BOUND = 1.3
VOCABULARY = 5_000
SYNCHRONOUS_FULL = 2


class Measure(NamedTuple):
    seconds: float
    bytes: int
    fold_seconds: float = 0
    record_bytes: int = 0


def sayings(count: int) -> list[str]:
    """No two are alike, so nothing is saved by chance."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmfwypvbgk", k=chance.randint(2, 10))) for _ in range(VOCABULARY)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def sentence() -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=15)).capitalize() + "."

    return [" ".join(sentence() for _ in range(20))[:MESSAGE_CHARACTERS] for _ in range(count)]


def converse(saver: Any, texts: list[str]) -> None:
    def answer(state: MessagesState) -> dict[str, Any]:
        return {"messages": [AIMessage(texts[len(state["messages"])])]}

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(checkpointer=saver)
    for question in texts[::2]:
        state = graph.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": "thread"}})
    if [message.content for message in state["messages"]] != texts:
        sys.exit(f"{type(saver).__name__} did not give the conversation back")


def size(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern))


def official(folder: Path, texts: list[str]) -> Measure:
    began = time.perf_counter()
    with closing(sqlite3.connect(folder / "checkpoints.sqlite", check_same_thread=False)) as db:
        converse(SqliteSaver(db), texts)
        seconds = time.perf_counter() - began
        if db.execute("PRAGMA synchronous").fetchone()[0] != SYNCHRONOUS_FULL:
            sys.exit("This SQLite does not sync every commit by default, so the two would not be equally durable.")
    return Measure(seconds, size(folder, "checkpoints.*"))


def ours(folder: Path, texts: list[str]) -> Measure:
    """The file is still open when it is measured, so its log counts against us."""
    began = time.perf_counter()
    converse(ContextHealthSaver(store=folder), texts)
    open_for_reading(folder)
    recorded = time.perf_counter()
    ctxhealth.flush(store=folder)
    folded = time.perf_counter()
    if ctxhealth.sql("SELECT count(*) FROM steps", store=folder).fetchall() != [(len(texts) // 2,)]:
        sys.exit("Not every turn was recorded.")
    checkpoints = size(folder, "checkpoints.*")
    return Measure(recorded - began, checkpoints, folded - recorded, size(folder, "*") - checkpoints)


def main() -> int:
    os.environ["LANGSMITH_TRACING"] = "false"
    texts = sayings(2 * TURNS)
    measures: dict[Any, list[Measure]] = {official: [], ours: []}
    # The first round is short and is not counted: it pays for imports. Whole threads take turns, since our
    # background work would otherwise run on the other's clock.
    for number in range(ROUNDS + 1):
        for arm in (official, ours) if number % 2 else (ours, official):
            with tempfile.TemporaryDirectory() as folder:
                measure = arm(Path(folder), texts if number else sayings(2 * TURNS + 10)[-10:])
            measures[arm] += [measure] if number else []

    pairs = list(zip(measures[ours], measures[official], strict=True))
    for mine, theirs in pairs:
        print(f"a turn: {mine.seconds / TURNS * 1e3:.1f} ms, SqliteSaver {theirs.seconds / TURNS * 1e3:.1f} ms")
    time_ratio = statistics.median(mine.seconds / theirs.seconds for mine, theirs in pairs)
    with_fold = statistics.median((mine.seconds + mine.fold_seconds) / theirs.seconds for mine, theirs in pairs)
    mine, theirs = max(pairs, key=lambda pair: pair[0].bytes)
    print(f"time: {time_ratio:.2f} times SqliteSaver's (bound {TIME_BOUND}); {with_fold:.2f} with the fold")
    print(f"checkpoints: {mine.bytes / 1e6:.2f} MB, SqliteSaver {theirs.bytes / 1e6:.1f} MB")
    print(f"bytes: 1/{theirs.bytes / mine.bytes:.1f} of SqliteSaver's (bound 1/{1 / BYTES_BOUND:.0f})")
    print(f"the recorded steps take another {mine.record_bytes / 1e6:.2f} MB")
    return int(time_ratio > TIME_BOUND or mine.bytes > BYTES_BOUND * theirs.bytes)


if __name__ == "__main__":
    sys.exit(main())
