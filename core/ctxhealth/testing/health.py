"""Failing a test whose context is unhealthy."""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ctxhealth.model.errors import InputError, SessionNotFoundError
from ctxhealth.packs.compiled import CompiledPack
from ctxhealth.runtime.process import store_of
from ctxhealth.runtime.scope import get_session_id
from ctxhealth.sessions.health import FULL_HEALTH
from ctxhealth.sessions.scanning import ScanResult, scan
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.stores import StoreChoice
from ctxhealth.text.quoting import printable

_UNOBSERVED = "Nothing was observed, so the context cannot be called healthy"


def assert_healthy(
    subject: object = None, *, min_score: int | None = None, allow: Iterable[str] = (), store: StoreChoice = None
) -> None:
    """Fail on any warning or critical finding, or with `min_score`, on a lower score. Kinds in `allow` do not count.

    `subject` is a `Session`, a stored session's id, a compiled pack, messages in any format, or by default the current
    session.
    """
    __tracebackhide__ = True
    if min_score is not None and (type(min_score) not in (int, float) or not 0 <= min_score <= FULL_HEALTH):
        raise InputError(f"expected a number from 0 to {FULL_HEALTH}, got {min_score!r}", "min_score")
    allowed = {allow} if isinstance(allow, str) else set(allow)
    judged = _resolve(subject, store)
    if judged.health_score is None:
        raise AssertionError(f"{_UNOBSERVED}. Check that messages reach ctxhealth.")
    counted: Any = [each for each in judged.findings if each.kind not in allowed]
    deductions = replace(judged, findings=counted).breakdown
    score = FULL_HEALTH - sum(each.points for each in deductions)
    if score < (FULL_HEALTH if min_score is None else min_score):
        name = f"Session {judged.id}" if isinstance(judged, Session) and judged.id else "The context"
        bound = "" if min_score is None else f", below {min_score}"
        title = printable(f"{name} is not healthy: {score}/{FULL_HEALTH}{bound}")
        raise AssertionError("\n".join([title, *(str(each.finding) for each in deductions)]))


def _resolve(subject: object, store: StoreChoice) -> Session | ScanResult | CompiledPack:
    __tracebackhide__ = True
    if subject is None and (subject := get_session_id()) is None:
        raise AssertionError(f"{_UNOBSERVED}: no session has run. Add an adapter, or call ctxhealth.start().")
    if isinstance(subject, Session | ScanResult | CompiledPack):
        return subject
    if not isinstance(subject, str | int | uuid.UUID):
        return scan(subject)
    try:
        return load(str(subject), store)
    except SessionNotFoundError as error:
        raise AssertionError(f"{_UNOBSERVED}: {error}") from None


def load(session_id: str, store: StoreChoice) -> Session:
    """From the store that is named, else from where this process recorded the session, else from the default."""
    return Session.load(session_id, store=store_of(session_id) if store is None else store)
