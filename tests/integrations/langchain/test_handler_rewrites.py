"""Histories that middleware trims or summarises."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, wrap_model_call
from langchain_core.messages import trim_messages
from langchain_core.tools import tool

from ctxhealth_langchain import ContextHealthHandler
from integrations.langchain.handler_support import assert_recorded_as_received, model_for, only_session, watched
from loopback import Call, Loopback, Reply

RULE = "Never delete the backups folder."
TASK = {"messages": [("user", f"Read the archive page by page. {RULE}")]}


@tool
def read(page: int) -> str:
    """Read a page."""
    return f"Page {page} lists the shelves of room {page}."


def run(middleware, summary=None, **options):
    pages = iter([*(Reply(calls=[Call("read", {"page": page})]) for page in range(5)), "Done."])
    with Loopback(lambda request: next(pages) if request.tool_names else summary, strict=False) as server:
        model = model_for(server)
        agent = create_agent(model, [read], system_prompt="You keep an archive.", middleware=[middleware(model)])
        agent.invoke(TASK, watched(ContextHealthHandler(**options)))
    assert_recorded_as_received(server)
    return only_session()


def keeping(choose):
    @wrap_model_call
    def trim(request, handler):
        return handler(request.override(messages=choose(request.messages)))

    return lambda model: trim


def summarising(model):
    return SummarizationMiddleware(model, trigger=("messages", 7), keep=("messages", 2))


def test_trimming_the_rule_away_is_found_at_that_step():
    session = run(keeping(lambda messages: trim_messages(messages, max_tokens=4, token_counter=len)))
    assert {(finding.kind, finding.step) for finding in session.findings} == {("lost_instruction", 2)}
    assert any(RULE.rstrip(".") in finding.evidence for finding in session.findings)


def test_trimming_only_old_results_raises_nothing():
    assert not run(keeping(lambda messages: [messages[0], *messages[1:][-2:]])).findings


def test_trimming_a_call_from_its_result_is_found():
    session = run(keeping(lambda messages: [messages[0], *messages[1:][-3:]]))
    assert {finding.kind for finding in session.findings} == {"broken_tool_pair"}


@pytest.mark.parametrize("given", [None, "keeper"])
def test_a_faithful_summary_is_another_agents_call_and_raises_nothing(given):
    session = run(summarising, f"The task: read the archive page by page. {RULE} Some pages are read.", agent=given)
    assert [step.agent for step in session.steps if not step.tools] == ["summarization"] * 2
    assert [step.agent for step in session.steps if step.tools] == [given] * 6
    assert not session.findings


def test_a_summary_that_drops_the_rule_is_found():
    session = run(summarising, "The task: read the archive page by page. Some pages are read.")
    assert any(each.kind == "lost_instruction" and RULE.rstrip(".") in each.evidence for each in session.findings)
