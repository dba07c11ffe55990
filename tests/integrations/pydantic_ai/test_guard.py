import asyncio

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput, PromptedOutput
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models.wrapper import WrapperModel

from ctxhealth import Guard, InputError, RunHalted
from ctxhealth_pydantic_ai import ContextHealthCapability
from guard_scenarios import KEY, NOTE, TASK, GuardScenarios, acts, counts, settings, stock, stuck, stuck_until
from integrations.pydantic_ai.agent_support import agent_for, model_for, rows, streamed
from loopback import Call, Loopback, Reply, Usage
from scenarios import INSTRUCTIONS


class Count(BaseModel):
    left: int


class EditedModel(WrapperModel):
    """PydanticAI mends what a history processor breaks, so a broken pair can only come from a model's wrapper."""

    def __init__(self, wrapped, edit):
        super().__init__(wrapped)
        self.edit = edit

    async def request(self, messages, *rest):
        if self.edit and sum(isinstance(each, ModelResponse) for each in messages) >= 3:
            forgotten = [ModelRequest([UserPromptPart("Carry on.")]), *messages[-4:]]
            messages = forgotten if self.edit == "forget" else messages[:1] + messages[2:]
        return await super().request(messages, *rest)


class Editing(AbstractCapability):
    def __init__(self, edit):
        self.edit = edit

    def get_wrapper_model(self, model):
        return EditedModel(model, self.edit)


class TestPydanticAI(GuardScenarios):
    api = "chat"

    def run(self, *arguments, **options):
        return asyncio.run(self.arun(*arguments, **options))

    async def arun(self, server, task, tools, guard, *, stream=False, edit=None, model=None):
        capabilities = [Editing(edit), ContextHealthCapability(guard=guard)]
        chosen = model_for(server, self.api, name=model, settings={"max_tokens": 100})
        agent = Agent(chosen, instructions=INSTRUCTIONS, tools=tools, capabilities=capabilities)
        return await streamed(agent, task) if stream else (await agent.run(task)).output

    @pytest.mark.parametrize("api", ["responses", "anthropic"])
    def test_an_overflow_is_repaired_on_the_other_apis(self, api):
        self.api = api
        self.test_an_overflow_is_repaired_and_no_tool_runs_twice("async", stream=api == "anthropic")

    @pytest.mark.parametrize("api", ["responses", "anthropic"])
    def test_a_loop_is_cut_on_the_other_apis(self, api):
        self.api = api
        self.test_a_loop_is_taken_out("cut", 1)


def guarded(server, api="chat", guard=None, **options):
    capabilities = [ContextHealthCapability(guard=guard or Guard())]
    return agent_for(server, api, **{"tools": [stock, settings], "capabilities": capabilities} | options)


def test_the_history_stays_the_users():
    def model(request):
        return stuck_until(1)(request) if request.tool_results else Reply(calls=[Call("settings")])

    with Loopback(model) as server:
        history = guarded(server).run_sync(TASK).all_messages_json().decode()
    assert (KEY in history, NOTE in history) == (True, False)
    assert (KEY in server.requests[-1].text, NOTE in server.requests[-1].text) == (False, True)


@pytest.mark.parametrize("api", ["chat", "anthropic"])
def test_secrets_in_the_system_prompt_and_instructions_are_not_sent(api):
    prompts = {"system_prompt": f"Old key: {KEY}", "instructions": ["Be brief.", f"New key: {KEY}"]}
    with Loopback(['{"left": 3}']) as server:
        result = guarded(server, api, output_type=PromptedOutput(Count), **prompts).run_sync(TASK)
    [request] = server.requests
    assert KEY[10:30] not in str(request.body)
    once = ("Old key: [secret:", "Be brief.", "New key: [secret:", '"left": {"type"')
    assert [request.text.count(text) for text in once] == [1, 1, 1, 1]
    assert KEY in result.all_messages()[0].instructions


@pytest.mark.parametrize("output_type", [Count, NativeOutput(Count), PromptedOutput(Count)])
def test_a_stop_is_raised_where_text_is_no_answer(output_type):
    with Loopback(counts(9)) as server, pytest.raises(RunHalted):
        guarded(server, guard=Guard(max_steps=1, on_halt="stop"), output_type=output_type).run_sync(TASK)
    assert len(server.requests) == 1


def test_a_stop_is_the_answer_where_text_is_one_of_the_outputs():
    with Loopback(counts(9)) as server:
        agent = guarded(server, guard=Guard(max_steps=1, on_halt="stop"), output_type=[Count, str])
        assert agent.run_sync(TASK).output.startswith("The agent was stopped")


@pytest.mark.parametrize("places", [(True, False), (False, True), (True, True)])
def test_beside_a_second_capability_a_call_is_guarded_and_recorded_once(places):
    guard = Guard(max_tokens=30_010)
    first, second = ([ContextHealthCapability(guard=guard if has else None)] for has in places)
    with Loopback(counts(9, Usage(10_000, 1))) as server, pytest.raises(RunHalted):
        guarded(server, capabilities=first).run_sync(TASK, capabilities=second)
    assert (len(server.requests), rows("SELECT count(*) FROM steps")) == (3, [(3,)])


def test_two_different_guards_are_refused():
    with Loopback([]) as server, pytest.raises(InputError, match="two different guards"):
        guarded(server).run_sync(TASK, capabilities=[ContextHealthCapability(guard=Guard(max_steps=2))])


def test_a_history_that_the_server_holds_is_only_added_to():
    with Loopback(lambda request: "Done." if NOTE in request.text else stuck(request)) as server:
        agent = guarded(server, "responses", model_settings={"openai_previous_response_id": "auto"})
        assert agent.run_sync(TASK).output == "Done."
    assert server.requests[-1].body["previous_response_id"]
    assert [action for _, action, _, _ in acts()] == ["nudge"]
