"""Writes OTLP JSON and Claude Code logs in few words."""

import itertools
import json
from datetime import UTC, datetime, timedelta

from ctxhealth.formats.traces.claude_code import Log
from ctxhealth.formats.traces.otlp import spans_in
from ctxhealth.formats.traces.spans import traces_of
from ctxhealth.sessions.traces import merged

_numbers = itertools.count(1)


def span(attributes, *, parent=None, trace=1, name="span", seconds=0.5, **fields):
    """Each begins a second after the one before."""
    number = next(_numbers)
    start = (1_750_000_000 + number) * 10**9
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": parent["spanId"] if parent else "",
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + int(seconds * 10**9)),
        "attributes": [{"key": key, "value": any_value(value)} for key, value in attributes.items()],
        **fields,
    }


def any_value(value):
    match value:
        case list():
            return {"arrayValue": {"values": [*map(any_value, value)]}}
        case dict():
            return {"kvlistValue": {"values": [{"key": key, "value": any_value(each)} for key, each in value.items()]}}
        case int():
            return {"intValue": str(value)}
    return {"stringValue": value}


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def read_spans(*spans):
    return merged(traces_of(spans_in(otlp(*spans))))


def said(role, *parts):
    return {"role": role, "parts": [{"type": "text", "content": x} if isinstance(x, str) else x for x in parts]}


def chat(request, reply, more=None, **fields):
    content = {"gen_ai.input.messages": json.dumps(request), "gen_ai.output.messages": json.dumps([reply])}
    return span({"gen_ai.operation.name": "chat", **content, **(more or {})}, **fields)


def looping_spans(rounds=4, session="shop"):
    tools = json.dumps([{"type": "function", "name": "look", "parameters": {"type": "object"}}])
    more = {"gen_ai.conversation.id": session, "gen_ai.tool.definitions": tools, "gen_ai.request.model": "gpt-4o"}
    history, spans = [said("user", "Find the jam. Never reorder stock.")], []
    for n in range(rounds):
        reply = said("assistant", {"type": "tool_call", "id": f"c{n}", "name": "look", "arguments": {}})
        ran = {"gen_ai.tool.name": "look", "gen_ai.tool.call.id": f"c{n}", "gen_ai.tool.call.result": "an empty shelf"}
        spans += [chat(history, reply, more), span({"gen_ai.operation.name": "execute_tool", **ran})]
        history += [reply, said("tool", {"type": "tool_call_response", "id": f"c{n}", "response": "an empty shelf"})]
    return spans


class ClaudeLog:
    """Each method adds an entry after the last, or after `parent`, and returns its uuid."""

    def __init__(self, session="shop", **fields):
        self.entries = [{"type": "file-history-snapshot", "snapshot": {}}]
        self._fields, self._last = {"sessionId": session, **fields}, None

    def add(self, kind, parent=..., **fields):
        number = next(_numbers)
        at = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number)).isoformat()
        place = {"uuid": f"e{number}", "parentUuid": self._last if parent is ... else parent, "timestamp": at}
        self.entries.append({"type": kind, **place, **self._fields, **fields})
        self._last = self.entries[-1]["uuid"]
        return self._last

    def user(self, content, parent=..., **fields):
        return self.add("user", parent, message={"role": "user", "content": content}, **fields)

    def reply(self, block, id=None, usage=None, model="claude-sonnet-4-5", **fields):
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        message = {"id": id or f"m{next(_numbers)}", "role": "assistant", "model": model, "content": [block]}
        return self.add("assistant", message=message | {"usage": usage}, **fields)

    def call(self, call_id, **fields):
        return self.reply({"type": "tool_use", "id": call_id, "name": "look", "input": {}}, **fields)

    def result(self, call_id, text="an empty shelf", parent=...):
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": text}], parent)

    def looping(self, rounds=4):
        self.user("Find the jam. Never reorder stock.")
        for _ in range(rounds):
            self.call(call_id := f"c{next(_numbers)}")
            self.result(call_id)
        return self

    def traces(self):
        log = Log()
        for entry in self.entries:
            log.add(entry)
        return merged(log.traces())


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)
