"""What long real runs would be billed with prompt caching: `python benchmarks/guard_cost.py`.

Each corpus run that outgrows a window is played, request by request, through LangChain's own middleware interface
in three ways: unchanged, with `ClearToolUsesEdit`, and with a guard. Both start to act at the same size, and have
their defaults otherwise. The recorded replies stand in for the model, so the runs take the same course.

Billing is simulated on input tokens, counted with `o200k_base`. The whole messages with which a request begins as the
one before did are read from the cache, if they come to 1,024 tokens; the rest is written to it. Nothing expires.
Exits 1 unless the guard is the cheapest at each window and each price list.
"""

import json
import os
import sys
import tempfile
from collections import Counter

from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import convert_to_messages

from ctxhealth import Guard
from ctxhealth_langchain import ContextHealthMiddleware
from scoring.corpus import DEFAULT_CORPUS, Corpus, count, count_text

WINDOWS = (16_000, 32_000)
SMALLEST_CACHED = 1_024
# What a token costs when it is read from the cache, and when it is not, as multiples of the list price.
PRICES = {"read 0.1, write 1.25": (0.1, 1.25), "read 0.1": (0.1, 1.0), "read 0.5": (0.5, 1.0)}


def requests_through(middleware, messages):
    model = GenericFakeChatModel(messages=iter(()))
    for at, reply in enumerate(messages):
        if reply.type != "ai":
            continue
        sent = []

        def answer(request, reply=reply, sent=sent):
            sent += [*filter(None, [request.system_message]), *request.messages]
            return ModelResponse([reply])

        request = ModelRequest(model=model, messages=messages[:at])
        middleware.wrap_model_call(request, answer) if middleware else answer(request)
        yield [(each.type, each.text, json.dumps(calls) if (calls := calls_in(each)) else "") for each in sent]


def calls_in(message):
    return [[call["name"], call["args"]] for call in getattr(message, "tool_calls", ())]


def tokens(requests):
    """Those read from the cache, and the others."""
    totals, before = Counter(), []
    for request in requests:
        sizes = [3 + count_text(text) + count_text(calls) for _, text, calls in request]
        same = next((at for at, pair in enumerate(zip(before, request, strict=False)) if pair[0] != pair[1]), None)
        cached = sum(sizes[: min(len(before), len(request)) if same is None else same])
        cached = cached if cached >= SMALLEST_CACHED else 0
        totals.update(cached=cached, fresh=sum(sizes) - cached)
        before = request
    return totals


def main(store):
    runs = [run["messages"] for run in Corpus(DEFAULT_CORPUS).load("runs")]
    missed = False
    for window in WINDOWS:
        guard = Guard(context_window=window, on_loop=(), redact_secrets=False)
        long = [convert_to_messages(run) for run in runs if count(run) > window]
        totals = {"unchanged": Counter(), "clearing": Counter(), "guard": Counter()}
        for number, messages in enumerate(long):
            arms = {
                "unchanged": None,
                "clearing": ContextEditingMiddleware(
                    edits=[ClearToolUsesEdit(trigger=int(guard.compress_at * window))]
                ),
                "guard": ContextHealthMiddleware(guard, session_id=f"{window}-{number}", store=store),
            }
            for name, middleware in arms.items():
                totals[name] += tokens(requests_through(middleware, messages))
        print(f"window {window:,}, {len(long)} runs; tokens sent: ", {k: v.total() for k, v in totals.items()})
        for label, (read, write) in PRICES.items():
            unchanged, clearing, guarded = (read * each["cached"] + write * each["fresh"] for each in totals.values())
            print(f"  {label:22} the guard costs {guarded / unchanged:.2f} of no compression, ", end="")
            print(f"{guarded / clearing:.2f} of clearing")
            missed |= guarded >= min(unchanged, clearing)
    return int(missed)


if __name__ == "__main__":
    os.environ["LANGSMITH_TRACING"] = "false"
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(folder))
