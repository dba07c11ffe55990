"""Telling which of a provider's errors a changed request could cure."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from ctxhealth.detectors.overflow import says_overflow
from ctxhealth.model.errors import ContextHealthError, describe

_REFUSALS = (400, 413, 422)
_WRAPPINGS = 5
_HISTORY = re.compile(
    r"tool.?(?:call|use|result)|function.?call|role\W+tool|thinking|reasoning|non-?empty|non-whitespace|empty content"
)
_COUNT = r"\b\d[\d,]{0,14}"
_SIZES = (
    re.compile(rf"(?P<sent>{_COUNT}) tokens > (?P<room>{_COUNT})"),
    re.compile(rf"length is (?P<room>{_COUNT}) tokens.{{0,60}}?(?P<sent>{_COUNT}) (?:input )?tokens"),
    re.compile(rf"(?P<sent>{_COUNT}) \+ (?P<reply>{_COUNT}) > (?P<room>{_COUNT})"),
)


class Rejection(NamedTuple):
    """`fit` is the share of the request that there was room for, where the provider says."""

    fault: Literal["overflow", "invalid_history"]
    complaint: str
    fit: float | None = None


def rejection_in(error: BaseException) -> Rejection | None:
    """Frameworks wrap the SDK's error, which has the status and the body. A transient error gives None."""
    chain = list(islice(_causes(error), _WRAPPINGS))
    status = next((code for each in chain if type(code := getattr(each, "status_code", None)) is int), None)
    if status not in (None, *_REFUSALS) or isinstance(error, ContextHealthError):
        return None
    complaint = " ".join(f"{describe(each)} {getattr(each, 'body', None) or ''}" for each in chain).lower()
    if says_overflow(complaint):
        return Rejection("overflow", complaint, _fit(complaint))
    return Rejection("invalid_history", complaint) if status and blames_history(complaint) else None


def blames_history(complaint: str) -> bool:
    return bool(_HISTORY.search(complaint))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _fit(complaint: str) -> float | None:
    for pattern in _SIZES:
        if found := pattern.search(complaint):
            sizes = {name: int(text.replace(",", "")) for name, text in found.groupdict().items()}
            room = sizes["room"] - sizes.get("reply", 0)
            return room / sizes["sent"] if 0 < room < sizes["sent"] else None
    return None
