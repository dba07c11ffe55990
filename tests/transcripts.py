"""Builds OpenAI chat transcripts in few words."""

import itertools
import json

from ctxhealth import Session, scan

_ids = itertools.count()


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def exchange(tool, arguments, result, *, thought=None):
    """One call and its result, with a fresh id."""
    return parallel((tool, arguments, result), thought=thought)


def parallel(*calls, thought=None):
    asked, answers = [], []
    for tool, arguments, result in calls:
        call_id = f"call_{next(_ids)}"
        asked.append(
            {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        )
        text = result if isinstance(result, str) else json.dumps(result)
        answers.append({"role": "tool", "tool_call_id": call_id, "content": text})
    return [{"role": "assistant", "content": thought, "tool_calls": asked}, *answers]


def run(*exchanges, task="Find out why the nightly export is late."):
    return [user(task), *itertools.chain.from_iterable(exchanges)]


def found(messages, kind=None, **options):
    """The warnings and criticals of a transcript, or all its findings of one kind."""
    return of_kind(scan(messages, **options).findings, kind)


def found_in_calls(calls, kind=None, **options):
    return of_kind(Session.from_calls(calls, **options).findings, kind)


def of_kind(findings, kind):
    return [each for each in findings if (each.kind == kind if kind else each.severity >= "warning")]


def calls_of(messages, rewrite=lambda request, step: request):
    """The (request, reply) pairs that a transcript came from, each request passed through `rewrite`."""
    places = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    return [(rewrite(messages[:at], step), messages[at]) for step, at in enumerate(places)]


def work(count, start=0):
    """Exchanges that make progress."""
    return [exchange("read", {"page": n}, f"Page {n} of the handbook.") for n in range(start, start + count)]
