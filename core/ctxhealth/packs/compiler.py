"""From a pack's entries to what is sent: policy, required items, scores, order."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from ctxhealth.formats.porting import with_sound_ids
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text
from ctxhealth.packs.admission import Entry, Gate, ScreenAgain, expanded
from ctxhealth.packs.candidates import Candidate
from ctxhealth.packs.compiled import CompiledPack
from ctxhealth.packs.driving import Steps
from ctxhealth.packs.health import examine
from ctxhealth.packs.items import Item
from ctxhealth.packs.rendering import is_request, messages_of, position, size_of, size_of_tools
from ctxhealth.packs.scoring import Scorer, latest, relevances
from ctxhealth.packs.screening import Screen
from ctxhealth.packs.selection import Selection
from ctxhealth.packs.shortening import Shortener
from ctxhealth.packs.terms import Terms
from ctxhealth.text.tokens import REPLY_FRAMING, remembering
from ctxhealth.text.vocabulary import HIGH_ESTIMATE, resolve_tokenizer


def compile_steps(
    entries: Sequence[Entry], terms: Terms, task: str | None, now: datetime | None
) -> Steps[CompiledPack]:
    tokenizer = remembering(resolve_tokenizer(terms.tokenizer, model=terms.model))
    gate = Gate(Screen(terms.policy, now=now), tokenizer, terms.model)
    entries = list(expanded(entries))
    while True:
        with suppress(ScreenAgain):
            return (yield from _attempt(gate, entries, terms, task, now))


def _attempt(
    gate: Gate, entries: Sequence[Entry], terms: Terms, task: str | None, now: datetime | None
) -> Steps[CompiledPack]:
    screen, tokenizer = gate.screen, gate.tokenizer
    task, task_findings = gate.task(task) if task else (None, ())
    tools, tool_findings = gate.tools(terms.tools)
    candidates = gate.admit(entries)
    required = [each for each in candidates if each.item.required]
    yield from gate.load(required)

    request = [Message("user", (Text(task),))] if task else []
    if any(each.item.shorten == "never" and _says(each.item, task) for each in required):
        request = []
    fixed = {
        "the task": size_of(request, tokenizer),
        "tools": size_of_tools(tools, tokenizer),
        "framing": REPLY_FRAMING,
    }
    room = terms.token_budget - terms.reserved_output_tokens
    shortener = Shortener(tokenizer, screen, terms.compressor, task or "")
    selection = Selection(
        gate=gate,
        shortener=shortener,
        room=room,
        fixed=fixed,
        left=room - sum(fixed.values()),
        cap=terms.policy.max_item_tokens,
        words_are_a_floor=isinstance(terms.tokenizer, str | None) and tokenizer.name != HIGH_ESTIMATE.name,
    )
    yield from selection.take_required(required)

    optional = [each for each in candidates if not each.decision]
    scorer = Scorer(terms.weights, room, now or latest(each.item for each in optional))
    yield from selection.load_what_can_fit(optional, scorer)
    optional = [each for each in optional if not each.decision]
    yield from selection.take_optional(
        optional, relevances([each.item for each in optional], task, terms.embedder), scorer
    )

    decisions = tuple(each.decision for each in candidates if each.decision)
    sent = [each for each in candidates if each.decision and each.decision.status != "excluded"]
    if any(_says(each.item, task) for each in sent):
        request, fixed["the task"] = [], 0
    messages, places = _arranged(sent)
    findings = [replace(each, message_index=len(messages) if request else None) for each in task_findings]
    return CompiledPack(
        name=screen.label(terms.name),
        model=terms.model,
        task=task,
        token_budget=terms.token_budget,
        reserved_output_tokens=terms.reserved_output_tokens,
        tokens=sum(fixed.values()) + sum(each.tokens for each in sent),
        tokenizer=tokenizer.name,
        policy=terms.policy,
        tools=tools,
        decisions=decisions,
        messages=(*messages, *request),
        places=places,
        findings=(*findings, *tool_findings, *examine(decisions, places)),
    )


def _says(item: Item, task: str | None) -> bool:
    """Whether its last message from the user is the task."""
    if task is None or not (item.messages or is_request(item)):
        return False
    asked = (message.text for message in reversed(messages_of(item)) if message.role == "user")
    return next(asked, "").strip() == task.strip()


def _arranged(sent: Sequence[Candidate]) -> tuple[list[Message], dict[str, int]]:
    messages: list[Message] = []
    places = {}
    for each in sorted(sent, key=lambda each: position(each.item)):
        places[each.item.name] = len(messages)
        messages += messages_of(each.item)
    # Two histories may use one id for different calls.
    return with_sound_ids(messages) if any(each.item.messages for each in sent) else messages, places
