import json

import anthropic

from guard_scenarios import PAGES, TASK, acts, reader, reads_every_page, stuck
from integrations.openai import guard_cases as cases
from integrations.openai.client_cases import step_counts
from integrations.openai.client_support import Messages, user
from integrations.openai.guarded_loop import Loop, play
from loopback import Reply


class Marking(Loop):
    """Keeps a cache mark on its last result, as hosts do."""

    def request(self):
        for exchange in self.exchanges:
            result = exchange[-1]["content"][0]
            result.pop("cache_control", None)
            if exchange is self.exchanges[-1]:
                result["cache_control"] = {"type": "ephemeral"}
        return super().request()


def blocks(request, kind):
    listed = [message["content"] for message in request.body["messages"] if isinstance(message["content"], list)]
    return [block for content in listed for block in content if block["type"] == kind]


class TestMessages(cases.GuardCases, cases.MessagesKeyCases):
    api, schema_key = Messages(), "output_format"
    orphan = user([{"type": "tool_result", "tool_use_id": "toolu_gone", "content": "5"}])

    def test_the_tool_runner_is_nudged_and_stopped(self):
        @anthropic.beta_tool
        def stock(item: str) -> str:
            """Count what is left of an item."""
            return "5"

        self.server.script = stuck
        request = self.api.request([user(TASK)]) | {"tools": [stock], "max_iterations": 9}
        last = self.guarded(on_halt="stop").beta.messages.tool_runner(**request).until_done()
        assert last.content[0].text.startswith("The agent was stopped")
        assert cases.notes_in(self.server)[:4] == [0, 0, 0, 1]
        assert step_counts() == [len(self.server.requests)]

    def test_cache_marks_move_and_thinking_stays_whole_through_compression(self):
        self.server.script = lambda request: thinking(reads_every_page(request))
        loop = Marking(self.api, TASK, [reader()[0]])
        assert play(self.api, self.guarded(context_window=5_000), loop) == "All counted."
        sent = self.server.requests
        assert 1 <= len(acts()) <= 3
        assert [json.dumps(each.body).count("cache_control") for each in sent] == [0] + [1] * PAGES
        assert all("cache_control" in blocks(each, "tool_result")[-1] for each in sent[1:])
        signed = [exchange[0]["content"][0].to_dict() for exchange in loop.exchanges]
        assert all(block in signed for each in sent for block in blocks(each, "thinking"))
        assert [blocks(each, "thinking")[-1] for each in sent[1:]] == signed


def thinking(reply):
    return reply if isinstance(reply, str) else Reply(calls=reply.calls, thinking="The next page, then.")
