"""Replays each corpus run, unedited, against a stand-in for its own model: CORPUS=folder python replay_fidelity.py

The stand-in looks its reply up by what the request holds, gives each call a new id, respaces the arguments and rewords
the text beside calls. The control changes one reply in each run, and the replay must diverge at exactly that step.
"""

from __future__ import annotations

import argparse
import json
import random
import sys
import tempfile
import uuid
from contextlib import suppress

from ctxhealth import Session, replay
from scoring.corpus import DEFAULT_CORPUS, Corpus, Message, calls_of


def fingerprint(messages: list[Message]) -> int:
    def said(message: Message) -> tuple[object, ...]:
        calls = tuple((each["function"]["name"], each["function"]["arguments"]) for each in tool_calls(message))
        return message["role"], message.get("content") or "", calls

    return hash(tuple(map(said, messages)))


def tool_calls(message: Message) -> list[Message]:
    return message.get("tool_calls") or []


def said_anew(reply: Message, *, changed: bool) -> Message:
    calls = []
    for call in tool_calls(reply):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        with suppress(ValueError):
            arguments = json.dumps(json.loads(arguments), indent=1, sort_keys=True)
        function = {"name": name, "arguments": '{"another": 1}' if changed else arguments}
        calls.append({"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function})
    if calls:
        return {"role": "assistant", "content": "Thinking it over once more.", "tool_calls": calls}
    return {"role": "assistant", "content": "On reflection, no." if changed else reply.get("content") or ""}


def divergence(messages: list[Message], session: Session, store: str, changed: int | None) -> tuple[int | None, int]:
    """Where the replay diverges, and how many calls it made."""
    replies = {fingerprint(request): (step, reply) for step, (request, reply) in enumerate(calls_of(messages))}

    def model(body: Message) -> Message:
        step, reply = replies[fingerprint(body["messages"])]
        return said_anew(reply, changed=step == changed)

    result = replay(session, from_step=0, client=model, store=store, max_steps=None if changed is None else changed + 1)
    return result.diverges_at_step, result.calls


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take only every nth run")
    runs = Corpus(DEFAULT_CORPUS).load("runs")[:: parser.parse_args().every]
    chance = random.Random(0)
    faithful = noticed = steps = 0
    with tempfile.TemporaryDirectory() as store:
        for number, run in enumerate(runs, 1):
            session = Session.from_messages(messages := run["messages"])
            count = len(session.steps)
            faithful += divergence(messages, session, store, None) == (None, count)
            changed = chance.randrange(count)
            noticed += divergence(messages, session, store, changed)[0] == changed
            steps += count
            print(f"{number}/{len(runs)}", end="\r", file=sys.stderr)
    print(f"unedited: {faithful} of {len(runs)} runs ({steps:,} steps) replayed to the end without diverging")
    print(f"control: {noticed} of {len(runs)} diverged at exactly the changed reply")
    return 0 if faithful == noticed == len(runs) else 1


if __name__ == "__main__":
    sys.exit(main())
