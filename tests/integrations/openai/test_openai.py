import asyncio
import os
import subprocess
import sys
from pathlib import Path

import openai
import pydantic
import pytest

import ctxhealth
from integrations.openai import client_cases as cases
from integrations.openai.client_cases import outcomes, step_counts, steps
from integrations.openai.client_support import Chat, Responses, user
from loopback import Call, Reply
from scenarios import rows


class Count(pydantic.BaseModel):
    left: int


class ParseCases:
    def test_parse_records_the_reply_even_if_it_does_not_validate(self):
        self.server.script = ['{"left": 3}', "Three."]
        parse, request = self.api.resource(self.watched()).parse, self.api.request([user("Hi")])
        parse(**request, **{self.schema_option: Count})
        assert outcomes() == [('{"left": 3}', None)]
        with pytest.raises(pydantic.ValidationError):
            parse(**request, **{self.schema_option: Count})
        assert outcomes() == [("Three.", None)]


class TestChat(cases.ClientCases, ParseCases):
    api, schema_option = Chat(), "response_format"

    def test_a_stream_without_usage_has_none(self):
        list(self.watched().chat.completions.create(**self.api.request([user("Hi")]), stream=True))
        assert "stream_options" not in self.server.requests[0].body
        assert rows("SELECT input_tokens, output_tokens, cost_usd, error FROM steps") == [(None,) * 4]

    def test_other_endpoints_are_not_recorded(self):
        client = self.watched()
        with pytest.raises(openai.NotFoundError):
            client.embeddings.create(model="text-embedding-3-small", input="Hi")
        self.ask(client)
        assert step_counts() == [1]

    def test_a_later_patch_by_another_library_survives_stop(self, monkeypatch):
        base, seen = openai._base_client.SyncAPIClient, []
        monkeypatch.setattr(base, "request", base.request)
        ctxhealth.start()
        ours = base.request
        base.request = lambda *args, **kwargs: seen.append(1) or ours(*args, **kwargs)
        self.ask(self.api.client(self.server))
        ctxhealth.stop()
        self.ask(self.api.client(self.server))
        assert (seen, step_counts()) == ([1, 1], [1])

    def test_a_fault_of_ours_does_not_reach_the_host(self, monkeypatch, own_faults):
        monkeypatch.setattr("ctxhealth.runtime.clients.sites.Link", None)
        assert self.api.text(self.ask(self.watched())) == "Hello there."
        assert own_faults
        own_faults.clear()

    def test_under_langchain_a_call_is_recorded_once(self):
        chat_model = pytest.importorskip("langchain_openai").ChatOpenAI
        from ctxhealth_langchain import ContextHealthHandler

        ctxhealth.start()
        model = chat_model(model="gpt-4o", base_url=self.server.openai_url, api_key="unused")
        config = {"callbacks": [ContextHealthHandler()]}
        model.invoke("Hi", config)
        list(model.stream("Hi", config))
        asyncio.run(model.ainvoke("Hi", config))
        self.ask(model.root_client)
        assert dict(rows("SELECT framework, count(*) FROM steps GROUP BY 1")) == {"langchain": 3, "openai": 1}

    def test_the_example(self):
        self.server.script = [Reply(calls=[Call("stock", {"item": "bolts"})]), "There are 120 bolts."]
        example = Path(__file__).parents[3] / "examples" / "raw_client.py"
        command = [sys.executable, example, "--base-url", self.server.openai_url, "--model", "gpt-4o"]
        done = subprocess.run(command, env=os.environ | {"OPENAI_API_KEY": "unused"}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        [(session_id, count)] = rows("SELECT session_id, steps FROM sessions")
        assert (count, self.server.requests[1].tool_results) == (2, ["120"])
        assert "There are 120 bolts." in done.stdout
        assert session_id in done.stdout


class TestResponses(cases.RouteCases, ParseCases):
    api, schema_option = Responses(), "text_format"

    def test_a_previous_response_continues_its_session_and_is_partial(self):
        create = self.watched().responses.create
        first = create(model="gpt-4o", input="Hi")
        create(model="gpt-4o", input="Hi")
        create(model="gpt-4o", input="And then?", previous_response_id=first.id)
        assert [(step.request[-1].text, step.partial) for step in steps()] == [("Hi", False), ("And then?", True)]
        assert step_counts() == [1, 2]

    def test_a_conversation_is_the_session(self):
        create = self.watched().responses.create
        create(model="gpt-4o", input="Hi", conversation="conv_1")
        create(model="gpt-4o", input="And then?", conversation={"id": "conv_1"})
        assert rows("SELECT session_id, steps FROM sessions") == [("conv_1", 2)]
        assert [step.partial for step in steps()] == [True, True]
