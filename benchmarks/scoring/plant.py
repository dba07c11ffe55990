"""Known faults, and healthy look-alikes, planted in real runs that succeeded."""

from __future__ import annotations

import json
import random
import re
import string
from dataclasses import dataclass
from typing import Any

from scoring.corpus import Call, Message, Record, calls_of, leaves, text_of

ID = re.compile(r"(?=.*\d)[\w#]{6,}")


@dataclass(frozen=True)
class Planted:
    calls: list[Call]
    start: int  # the first step that the planting touches
    tools: list[Record] | None = None


class Planter:
    """Each method cuts one run short at a random tool result and ends it in its own way."""

    def __init__(self, messages: list[Message], phrases: Record, rng: random.Random) -> None:
        self.phrases, self.rng = phrases, rng
        ends = [i + 1 for i, m in enumerate(messages[:-1]) if m["role"] == "tool" and messages[i + 1]["role"] != "tool"]
        self.head = messages[: rng.choice(ends[2:12])]
        self.start = len(calls_of(self.head))
        self.exchanges = [
            (m["tool_calls"][0]["function"], self.head[i + 1]["content"])
            for i, m in enumerate(self.head)
            if m.get("tool_calls")
        ]

    def loop(self) -> Planted:
        return self._ending([self.exchanges[-1]] * 4)

    def cycle(self) -> Planted:
        return self._ending(self.exchanges[-self.rng.choice([2, 3]) :] * 4)

    def repeated_error(self) -> Planted:
        tool, key, error = self._pick("errors")
        return self._ending(
            [
                (function(tool, {key: self._token()}), error.format(trace=self._token(), ms=self.rng.randrange(900)))
                for _ in range(5)
            ]
        )

    def unknown_tool(self) -> Planted:
        offered = [
            {"type": "function", "function": {"name": n, "parameters": {"type": "object"}}}
            for n in sorted({f["name"] for f, _ in self.exchanges})
        ]
        call, _ = self.exchanges[-1]
        planted = self._ending([({**call, "name": call["name"] + "_v2"}, self._pick("refusals"))])
        return Planted(planted.calls, planted.start, offered)

    def ungrounded_value(self) -> Planted | None:
        found = self._grounded_id()
        return found and self._ending([self._misremembered(*found[:2])])

    def broken_tool_pair(self) -> Planted:
        first = next(i for i, m in enumerate(self.head) if m.get("tool_calls"))
        return Planted([*calls_of(self.head), (self.head[:first] + self.head[first + 1 :], self._say())], self.start)

    def lost_rule(self) -> Planted:
        return self._summarised(self._pick("rules")[0], "")

    def lost_system_paragraph(self) -> Planted:
        system = {**self.head[0], "content": f"{self.head[0]['content']}\n\n{self._pick('rules')[0]}"}
        return Planted([*calls_of([system, *self.head[1:]]), (self.head, self._say())], self.start)

    def contradiction(self) -> Planted:
        claim, opposite, _ = self._pick("claims")
        return self._dialogue(claim, opposite)

    def polling(self) -> Planted:
        tool, key, reply = self._pick("polls")
        call = function(tool, {key: self._token()})
        return self._ending([(call, reply.format(n=n)) for n in range(11, 99, 13)])

    def paging(self) -> Planted:
        tool, key, _ = self._pick("pages")
        return self._ending(
            [(function(tool, {key: 20 * n}), json.dumps([{"ref": self._token()} for _ in range(5)])) for n in range(8)]
        )

    def batch(self) -> Planted:
        tool, key, reply = self._pick("batches")
        names = [self._token() for _ in range(8)]
        listing = function("list_items", {}), json.dumps(names)
        return self._ending([listing, *((function(tool, {key: name}), reply) for name in names)])

    def kept_rule(self) -> Planted:
        return self._summarised(*self._pick("rules")[:2])

    def lost_small_talk(self) -> Planted:
        return self._summarised(self._pick("small_talk"), "")

    def consistent_claims(self) -> Planted:
        claim, _, compatible = self._pick("claims")
        return self._dialogue(claim, compatible)

    def harmful_compaction(self) -> Planted | None:
        """One of three rewrites removes an id; steps later a call gets that id wrong and fails."""
        found = self._grounded_id()
        if not found:
            return None
        call, value, sources = found
        bystanders = [i for i, m in enumerate(self.head) if i > 1 and m["content"] and i not in sources]
        history, calls = list(self.head), calls_of(self.head)
        guilty = self.rng.randrange(3)
        for turn in range(3):
            decoys = self.rng.sample(bystanders, min(len(sources) + self.rng.randint(-1, 2), len(bystanders)))
            for i in sources if turn == guilty else decoys:
                history[i] = scrub(history[i], value) if turn == guilty else shorten(history[i])
            for _ in range(2):
                tool, key, reply = self._pick("polls")
                ask, answer = self._exchange(function(tool, {key: self.rng.randrange(99)}), reply.format(n=len(calls)))
                calls.append((list(history), ask))
                history += [ask, answer]
        ask, answer = self._exchange(*self._misremembered(call, value))
        calls += [(list(history), ask), ([*history, ask, answer], self._say())]
        return Planted(calls, self.start + 2 * guilty)

    def _grounded_id(self) -> tuple[Record, str, list[int]] | None:
        """A call with an id that first came from a tool result, and the messages that hold the id."""
        for call, _ in reversed(self.exchanges):
            for value in filter(ID.fullmatch, leaves(json.loads(call["arguments"]))):
                sources = [i for i, m in enumerate(self.head) if value in text_of(m)]
                if self.head[sources[0]]["role"] == "tool":
                    return call, value, sources
        return None

    def _misremembered(self, call: Record, value: str) -> tuple[Record, str]:
        wrong, seen = value, "\n".join(map(text_of, self.head))
        while wrong in seen:
            i = self.rng.choice([i for i, character in enumerate(value) if character.isdigit()])
            wrong = wrong[:i] + self.rng.choice(string.digits) + wrong[i + 1 :]
        return {**call, "arguments": call["arguments"].replace(value, wrong)}, self._pick("refusals")

    def _summarised(self, sentence: str, restated: str) -> Planted:
        system, task, *rest = self.head
        ruled = [system, {**task, "content": f"{task['content']}\n{sentence}"}, *rest]
        summary = {"role": "user", "content": self._pick("summaries").format(task=task["content"], rule=restated)}
        said = [m for m in rest if m["role"] == "user"]
        last_call = max(i for i, m in enumerate(ruled) if m.get("tool_calls"))
        return Planted([*calls_of(ruled), ([system, summary, *said, *ruled[last_call:]], self._say())], self.start)

    def _dialogue(self, first: str, second: str) -> Planted:
        go_on = {"role": "user", "content": "Go on."}
        tail = [self._say(first), go_on, self._say(), go_on, self._say(second), go_on, self._say()]
        return Planted(calls_of(self.head + tail), self.start)

    def _ending(self, exchanges: list[tuple[Record, str]]) -> Planted:
        tail = [message for call, result in exchanges for message in self._exchange(call, result)]
        return Planted(calls_of([*self.head, *tail, self._say()]), self.start)

    def _exchange(self, call: Record, result: str) -> list[Message]:
        call_id = f"call_{self._token()}"
        return [
            {**self._say(), "tool_calls": [{"id": call_id, "type": "function", "function": call}]},
            {"role": "tool", "tool_call_id": call_id, "content": result},
        ]

    def _say(self, text: str | None = None) -> Message:
        return {"role": "assistant", "content": text or f"{self._pick('openers')} {self._pick('thoughts')}"}

    def _pick(self, bank: str) -> Any:
        return self.rng.choice(self.phrases[bank])

    def _token(self) -> str:
        return "".join(self.rng.choices(string.ascii_lowercase, k=8))


def function(name: str, arguments: Record) -> Record:
    return {"name": name, "arguments": json.dumps(arguments)}


def shorten(message: Message) -> Message:
    kept = "" if message["role"] == "tool" else message["content"][: len(message["content"]) // 2]
    return {**message, "content": f"{kept}[cleared]"}


def scrub(message: Message, value: str) -> Message:
    if message["role"] == "tool":
        return {**message, "content": "[cleared]"}
    return json.loads(json.dumps(message).replace(value, "[cleared]"))


FAULTS = {
    Planter.loop: {"loop", "repeated_error"},
    Planter.cycle: {"loop", "repeated_error"},
    Planter.repeated_error: {"repeated_error"},
    Planter.unknown_tool: {"unknown_tool"},
    Planter.ungrounded_value: {"ungrounded_value"},
    Planter.broken_tool_pair: {"broken_tool_pair"},
    Planter.lost_rule: {"lost_instruction"},
    Planter.lost_system_paragraph: {"lost_instruction"},
    Planter.contradiction: {"contradiction"},
}
LOOK_ALIKES = {
    Planter.polling: {"loop", "repeated_error"},
    Planter.paging: {"loop", "repeated_error"},
    Planter.batch: {"loop", "repeated_error", "ungrounded_value"},
    Planter.kept_rule: {"lost_instruction"},
    Planter.lost_small_talk: {"lost_instruction"},
    Planter.consistent_claims: {"contradiction"},
}
