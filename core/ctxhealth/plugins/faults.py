"""Our own faults and those of plugins: logged once, counted always, never raised into the host."""

from __future__ import annotations

import logging
from collections import Counter

from ctxhealth.model.errors import describe
from ctxhealth.model.printing import printable

logger = logging.getLogger("ctxhealth")
_counts: Counter[str] = Counter()


def note_fault(what: str, cause: BaseException | str, *, count: int = 1) -> None:
    """`what` is a fixed phrase for the thing that failed; only its first occurrence is logged."""
    first = what not in _counts
    _counts[what] += count
    if first:
        logger.warning("ctxhealth: %s: %s", what, printable(cause if isinstance(cause, str) else describe(cause)))
        if isinstance(cause, BaseException):
            logger.debug("ctxhealth: %s", what, exc_info=cause)


def fault_counts() -> dict[str, int]:
    return dict(_counts)
