"""A request told as what it keeps of an earlier step and what it adds, so that bytes grow with what is new."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from ctxhealth.model.detector import Placed
from ctxhealth.model.history import History
from ctxhealth.model.message import Message
from ctxhealth.model.step import Step
from ctxhealth.sessions.changes import context_from, placed


class Delta(NamedTuple):
    """`kept` is start, length, start, length and so on, in the base's request followed by its reply."""

    kept: list[int]
    added: list[Placed]


def delta_from(base: Step | None, request: Sequence[Message]) -> Delta:
    if base is None:
        return Delta([], placed(request, 0))
    shared = History.of(base.request).shared_with(History.of(request))
    kept, added = [0, shared] if shared else [], []
    unused: dict[str, list[int]] = {}
    for at, message in reversed(context_from(base, shared)):
        unused.setdefault(message.id, []).append(at)
    for each in placed(request, shared):
        if not (places := unused.get(each.message.id)):
            added.append(each)
        elif kept and kept[-2] + kept[-1] == places[-1]:
            kept[-1] += 1
            places.pop()
        else:
            kept += [places.pop(), 1]
    return Delta(kept, added)


def apply_delta(base: Step | None, delta: Delta) -> History:
    context = History.of(base.request).plus([base.reply] if base.reply else []) if base else History()
    spans = list(zip(delta.kept[::2], delta.kept[1::2], strict=True))
    shared = 0
    if spans and spans[0][0] == 0:
        shared = min([spans[0][1], *(at for at, _ in delta.added[:1])])
        spans[0] = shared, spans[0][1] - shared
    rest = list(chain.from_iterable(context[start : start + length] for start, length in spans))
    for at, message in delta.added:
        rest.insert(at - shared, message)
    return context.head(shared).plus(rest)
