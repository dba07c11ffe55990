"""Analysing conversations that were saved elsewhere."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ctxhealth.formats.conversation import Conversation
from ctxhealth.formats.reader import Reader
from ctxhealth.formats.replies import read_reply
from ctxhealth.formats.tools import read_tools
from ctxhealth.model.errors import InputError
from ctxhealth.model.finding import Finding
from ctxhealth.model.history import History
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.sessions.analyzer import Analyzer
from ctxhealth.sessions.episodes import settle
from ctxhealth.text.prices import model_facts, priced


class Analysis(NamedTuple):
    steps: list[Step]
    findings: list[Finding]


def first_step(conversation: Conversation, settings: Settings) -> Step:
    """A whole conversation as one request."""
    return Step(
        number=0,
        request=History(conversation.messages),
        tools=conversation.tools,
        model=conversation.model,
        params=conversation.params,
        partial=conversation.partial,
        context_window=model_facts(conversation.model, overrides=settings.models).context_window,
    )


def analyse_transcript(conversation: Conversation, settings: Settings) -> Analysis:
    """Each assistant message is a step, whose request is all that stands before it."""
    analyzer = Analyzer(settings, shared_history=True)
    template = first_step(conversation, settings)
    history = History.of(template.request)
    steps: list[Step] = []
    for at, message in enumerate(history):
        if message.role == "assistant":
            step = replace(template, number=len(steps), request=history.head(at), agent=message.name)
            change, _ = analyzer.request(step)
            steps.append(replace(change.step, reply=message))
            analyzer.reply(steps[-1])
    if history and history[-1].role != "assistant":
        analyzer.request(replace(template, number=len(steps), agent=steps[-1].agent if steps else None), sent=False)
    return Analysis(steps, [as_given(each, conversation.positions) for each in settle(analyzer.take_notices())])


def analyse_calls(calls: Iterable[Any], tools: object, settings: Settings) -> Analysis:
    if not isinstance(calls, Iterable) or isinstance(calls, str | bytes | dict):
        raise InputError(f"expected a list of (request, reply) pairs, got {type(calls).__name__}", "calls")
    analyzer, reader, offered = Analyzer(settings), Reader(), read_tools(tools)
    steps: list[Step] = []
    for number, call in enumerate(calls):
        try:
            if not isinstance(call, tuple | list) or len(call) != 2:
                raise InputError("expected a (request, reply) pair")
            request, reply = reader.read(call[0]), None if call[1] is None else read_reply(call[1])
        except InputError as error:
            raise error.within(f"calls[{number}]") from None
        step = Step(
            number=number,
            request=History(request.messages),
            tools=request.tools if offered is None else offered,
            params=request.params,
            partial=request.partial,
            agent=reply.message.name if reply and reply.message else None,
            model=request.model,
        )
        step = analyzer.request(priced(step, reply.model if reply else None, None, settings.models))[0].step
        if reply:
            step = priced(replace(step, reply=reply.message, usage=reply.usage), reply.model, None, settings.models)
        analyzer.reply(step)
        steps.append(step)
    return Analysis(steps, settle(analyzer.take_notices()))


def as_given(finding: Finding, positions: Sequence[int | None]) -> Finding:
    """A format may keep the system prompt outside its list, or spread one reply over several items."""
    at = finding.message_index
    return replace(finding, message_index=positions[at] if at is not None and at < len(positions) else None)
