"""The lossy steps: everything that can go is cut, and then the room is spent on what is worth the most."""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import chain

from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text
from ctxhealth.repair.shrinking import markers
from ctxhealth.repair.shrinking.choosing import Chooser
from ctxhealth.repair.shrinking.draft import Draft
from ctxhealth.repair.shrinking.exchanges import exchanges_of, holds_history, is_gap, is_mixed
from ctxhealth.repair.shrinking.outlining import outline_of, rules_in
from ctxhealth.repair.shrinking.pieces import Piece, link
from ctxhealth.repair.shrinking.slots import Slot
from ctxhealth.repair.shrinking.worth import FOCUS_TURNS, Appraisal, terms_of

# The latest characters are cut line by line. Older ones go in blocks, which keeps a long history quick to shrink.
FINE_CHARACTERS = 120_000
BLOCK = 2_000
# Fewer need it in a very long history, whose latest texts outweigh the rest so far that they tend to stay whole.
VERY_LONG, FINE_IF_VERY_LONG = 300, 30_000
# No exchange is dropped while their bare calls take less than this share of the room. Beyond it, a record of every
# call would leave too little of what the calls found, so only the latest are sure to stay.
BARE_SHARE = 0.33
LATEST_SHARE = 0.1
# The search stops this close to the budget, or after so many exact counts.
SLACK = 0.01
ROUNDS = 4
# Prices are estimates, and filling up is cheaper than cutting back.
CAUTION = 0.97


def fit(draft: Draft, budget: int, frozen: Container[Slot], fixed: Container[int], question: str) -> bool:
    """Cuts the draft to the budget. If that is impossible, it is left at its smallest, whatever the budget.

    The `frozen` slots stay as they are, and the `fixed` messages are not dropped.
    """
    chooser, exchanges = _prepare(draft, frozen, fixed, question)
    size = smallest = draft.size()
    if size > budget:
        return False
    room = budget - size
    spent = 0.0
    share = BARE_SHARE if sum(exchange.cost for exchange in exchanges) <= BARE_SHARE * room else LATEST_SHARE
    for exchange in reversed(exchanges):
        if share == LATEST_SHARE and spent + exchange.cost > share * room:
            break
        spent += chooser.take([exchange])
    # Tokens for each one of the estimate, as the last exact count found.
    rate = 1.0
    for _ in range(ROUNDS):
        if not chooser.spend(CAUTION * (budget - size) / rate - spent) and not spent:
            break
        size, spent, effort = draft.size(), 0, 1
        rate = max(size - smallest, 1) / max(chooser.spent, 1)
        while size > budget and chooser.give_back(effort * (size - budget) / rate):
            size, effort = draft.size(), 2 * effort
        if budget - size <= SLACK * budget:
            break
    return True


def _prepare(
    draft: Draft, frozen: Container[Slot], fixed: Container[int], question: str
) -> tuple[Chooser, list[Piece]]:
    messages, tokenizer = draft.messages, draft.tokenizer
    groups = exchanges_of(messages)
    appraisal = Appraisal(_focus(draft, groups), question)
    gap_cost = tokenizer.count(markers.GAP + "\n")
    ref_cost = tokenizer.count(markers.with_ref(markers.GAP, markers.ref_of(""))) - gap_cost if draft.recall else 0
    marker_cost = tokenizer.message(Message("user", (Text(markers.DROPPED),))) + ref_cost
    exchanges: list[Piece] = []
    offered: list[list[Piece]] = []
    known: set[bytes] = set()
    quoted: set[bytes] = set()
    read, fine = 0, FINE_IF_VERY_LONG if len(groups) > VERY_LONG else FINE_CHARACTERS
    for age, group in enumerate(reversed(groups)):
        exchange = Piece("", cost=sum(draft.sizes[index] for index in group), gap_cost=marker_cost)
        exchange.kept = _must_stay(messages, group, fixed)
        exchanges.append(exchange)
        bare: list[Piece] = []
        optional: list[Piece] = []
        for slot in chain.from_iterable(draft.slots[index] for index in group):
            tokens = draft.tokens(slot, slot.text)
            exchange.cost -= draft.tokens(slot, slot.original)
            is_frozen = slot in frozen
            rules = [] if is_frozen else rules_in(slot, messages)
            exchange.kept |= (bool(rules) or is_frozen) and not (slot.inner is None and is_mixed(messages[slot.index]))
            outline = None if is_frozen else outline_of(slot, BLOCK if read > fine else 0, rules)
            if outline is None:
                pieces = [Piece(slot.text, kept=True, cost=tokens)]
                if is_frozen:
                    quoted |= terms_of(slot)
                    exchange.cost += tokens
                    continue
            else:
                read += len(slot.text)
                draft.outlines[slot] = outline
                pieces = outline.pieces
                exchange.cost += gap_cost + ref_cost
                length = sum([len(piece.text) for piece in pieces])
                if slot.data is not None and 2 * length < len(slot.text):
                    # Only now has it become a table, whose pieces would seem to cost what the repeats did.
                    tokens = tokenizer.count("".join(piece.text for piece in pieces))
                for piece in pieces:
                    piece.cost = (tokens * len(piece.text) / length if length else tokens) + piece.opens * gap_cost
                    piece.gap_cost *= gap_cost
                    piece.exchange = exchange
                for piece in reversed(pieces):
                    (piece.parent or exchange).dependants += piece.dependants + (not piece.hollow)
            appraisal.add(slot, pieces, age)
            for piece in pieces:
                if piece.kept or not piece.hollow:
                    (bare if piece.kept else optional).append(piece)
        exchange.cost += sum(piece.cost for piece in bare)
        exchange.worth = sum(piece.worth for piece in bare)
        exchange.terms = [term for piece in bare for term in piece.terms]
        if exchange.kept:
            known.update(exchange.terms)
        else:
            draft.exchanges.update(dict.fromkeys(group, exchange))
            optional += [] if is_gap(messages[group[0]]) else [exchange]
        offered.append(optional)
    exchanges.reverse()
    link(exchanges)
    droppable = [
        exchange
        for exchange, group in zip(exchanges, groups, strict=True)
        if not exchange.kept and not is_gap(messages[group[0]])
    ]
    return Chooser(list(chain.from_iterable(reversed(offered))), appraisal.finish(quoted), known | quoted), droppable


def _must_stay(messages: Sequence[Message], group: Sequence[int], fixed: Container[int]) -> bool:
    # A result with no call before it answers one that the server holds.
    answers_unseen_call = bool(messages[group[0]].tool_results) and messages[group[0]].role != "assistant"
    return answers_unseen_call or any(index in fixed or holds_history(messages[index]) for index in group)


def _focus(draft: Draft, groups: Sequence[Sequence[int]]) -> list[tuple[str, int]]:
    """What the agent and the person said last, and the task."""
    spoken = ("person", "speech", "arguments")
    focus = [
        (slot.text, age)
        for age, group in enumerate(reversed(groups[-FOCUS_TURNS:]))
        for index in group
        for slot in draft.slots[index]
        if slot.source in spoken
    ]
    requests = [message.text for message in draft.messages if message.role == "user" and not is_gap(message)]
    return focus + [(text, FOCUS_TURNS) for text in requests[:1] + requests[-1:]]
