"""`ctxhealth demo`."""

from __future__ import annotations

import logging
import os
import shlex
from uuid import uuid4

from ctxhealth.model.errors import ContextHealthError, StoreError
from ctxhealth.model.finding import worst_per_episode
from ctxhealth.repair.policy import Guard
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.stores import locate, open_store, sql
from ctxhealth_cli import output
from ctxhealth_cli.options import AsJson, StoreOption


def demo(store: StoreOption = None, as_json: AsJson = False) -> None:
    """Watch a LangChain agent lose a rule and fall into a loop, then finish under a guard. Needs no key or network."""
    # LangSmith would upload the run if the user's shell had it switched on.
    os.environ.update(LANGSMITH_TRACING="false", LANGSMITH_TRACING_V2="false", LANGCHAIN_TRACING_V2="false")
    try:
        from ctxhealth_cli.demo.agent import TASK, build_agent
        from ctxhealth_langchain import ContextHealthHandler, ContextHealthMiddleware
    except ImportError as error:
        raise ContextHealthError(f"the demo needs {error.name}: install ctxhealth with its [langchain] extra") from None

    session_id = f"demo-{uuid4().hex[:6]}"
    handler = ContextHealthHandler(session_id=session_id, store=store)
    if not as_json:
        output.say("Running a real LangChain agent with SummarizationMiddleware. Its model is scripted.", "bold")
        output.say(f"The user says: {TASK}\n")
    # The findings are printed below, once.
    logging.getLogger("ctxhealth.findings").addHandler(logging.NullHandler())
    final = build_agent().invoke({"messages": [("user", TASK)]}, {"callbacks": [handler]})["messages"][-1].text
    # A real tokenizer would download its vocabulary.
    guarding = ContextHealthMiddleware(Guard(tokenizer="estimate"), session_id=f"{session_id}-guarded", store=store)
    healed = build_agent(guarding).invoke({"messages": [("user", TASK)]})["messages"][-1].text

    # An address may hold a password.
    place = open_store(locate(store)).location
    try:
        session, guarded = (Session.load(each, store=store) for each in (session_id, f"{session_id}-guarded"))
    except StoreError:
        raise StoreError(f"{place}: the run could not be stored here; choose a folder with --store") from None
    query = f"SELECT step, kind, severity FROM findings WHERE session_id = '{session_id}' ORDER BY step"
    if as_json:
        output.say_json({"scripted_model": True, "sql": query, "guarded": guarded.to_dict()} | session.to_dict())
        return
    output.say(f"The agent ends with: {final}\n")
    output.say(str(session).splitlines()[0], "bold")
    output.say_findings(worst_per_episode(session.findings))
    output.say("\nNow the same agent, with ContextHealthMiddleware(Guard()).", "bold")
    for act in guarded.interventions:
        output.say(f"Guard: {act}")
    output.say(f"The agent ends with: {healed}")
    output.say(str(guarded).splitlines()[0], "bold")
    where = "" if store is None else f" --store {shlex.quote(place if '://' in store else store)}"
    output.say(f"\nBoth runs are in {place}. Query it:", "bold")
    output.say(f'$ ctxhealth sql{where} "{query}"')
    result = sql(query, store=store)
    output.say_table(result.columns, result.fetchall())
    if session.findings:
        output.say("\nSee what the model was sent when the trouble began:", "bold")
        output.say(f"$ ctxhealth show{where} {session_id} --step {session.findings[0].step}")
