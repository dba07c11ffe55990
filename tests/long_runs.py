"""An agent's run that is worth compressing, as a request to each provider."""

import json
from typing import NamedTuple

FORMATS = ("openai-chat", "anthropic", "openai-responses")
PROMPT = "You look after a warehouse's orders."
TASK = "Find out why order 5512 has not shipped, and report back."
RULE = "Never issue a refund without my approval."
# Only tools ever say this.
PLANTED = "zebra-kumquat"
SCHEMA = {"type": "object", "properties": {"page": {"type": "integer"}}}


class Turn(NamedTuple):
    """`then` is what the user says after the results. A turn with no results is plain speech."""

    results: tuple[str, ...]
    said: str = ""
    thought: str = ""
    then: str = ""


def records(count, seed=0):
    rows = [{"sku": f"K-{seed}{n:03}", "shelf": n * 7 % 31, "note": f"{PLANTED} crate {n}"} for n in range(count)]
    return json.dumps(rows, indent=2)


def prose(count, seed=0):
    """Text that no lossless step can shorten."""
    return "\n".join(
        f"Bay {seed}-{n}: the {PLANTED} pallet waited {n * 13 % 47} hours for a van." for n in range(count)
    )


def turns(count, lines=30, thought=""):
    long = [Turn((prose(lines, n),), thought=thought, then=RULE if n == 1 else "") for n in range(count)]
    return [*long, Turn(("The van is booked.",), thought=thought)]


def request(format, turns, model="m"):
    return _WRITERS[format](turns) | {"model": model}


def items(body):
    return body.get("messages") or body["input"]


def _calls(number, turn):
    return [(f"call_{number}_{n}", {"page": 10 * number + n}, result) for n, result in enumerate(turn.results)]


def _chat(turns):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": TASK}]
    for number, turn in enumerate(turns):
        reply = {"role": "assistant", "content": turn.said or None}
        messages.append(reply)
        if turn.thought:
            reply["reasoning_content"] = turn.thought
        for call_id, arguments, result in _calls(number, turn):
            function = {"name": "read", "arguments": json.dumps(arguments)}
            reply.setdefault("tool_calls", []).append({"id": call_id, "type": "function", "function": function})
            messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        if turn.then:
            messages.append({"role": "user", "content": turn.then})
    tool = {"name": "read", "description": "Reads a page.", "parameters": SCHEMA}
    return {"messages": messages, "tools": [{"type": "function", "function": tool}]}


def _anthropic(turns):
    mark = {"cache_control": {"type": "ephemeral"}}
    messages = [{"role": "user", "content": TASK}]
    for number, turn in enumerate(turns):
        reply, answer = [], []
        if turn.thought:
            reply.append({"type": "thinking", "thinking": turn.thought, "signature": f"sig{number}"})
        if turn.said:
            reply.append({"type": "text", "text": turn.said})
        for call_id, arguments, result in _calls(number, turn):
            reply.append({"type": "tool_use", "id": call_id, "name": "read", "input": arguments})
            answer.append({"type": "tool_result", "tool_use_id": call_id, "content": result})
        if turn.then:
            answer.append({"type": "text", "text": turn.then})
        if number in (0, 2, len(turns) - 1):
            answer[-1] |= mark
        messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": answer}]
    return {
        "system": [{"type": "text", "text": PROMPT, "cache_control": {"type": "ephemeral", "ttl": "1h"}}],
        "messages": messages,
        "tools": [{"name": "read", "description": "Reads a page.", "input_schema": SCHEMA}],
        "max_tokens": 100,
    }


def _responses(turns):
    given = [{"role": "user", "content": TASK}]
    for number, turn in enumerate(turns):
        if turn.thought:
            summary = [{"type": "summary_text", "text": turn.thought}]
            given.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": "c2ln"})
        if turn.said:
            content = [{"type": "output_text", "text": turn.said, "annotations": []}]
            given.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
        calls = _calls(number, turn)
        for n, (call_id, arguments, _) in enumerate(calls):
            call = {"call_id": call_id, "name": "read", "arguments": json.dumps(arguments)}
            given.append({"type": "function_call", "id": f"fc_{number}_{n}", **call})
        given += [{"type": "function_call_output", "call_id": one, "output": result} for one, _, result in calls]
        if turn.then:
            given.append({"role": "user", "content": turn.then})
    tool = {"type": "function", "name": "read", "description": "Reads a page.", "parameters": SCHEMA}
    return {"instructions": PROMPT, "input": given, "tools": [tool]}


_WRITERS = dict(zip(FORMATS, (_chat, _anthropic, _responses), strict=True))
