"""Telling the user of a finding."""

from __future__ import annotations

import inspect
import logging

from ctxhealth.model.finding import Finding, Severity
from ctxhealth.plugins.faults import note_fault
from ctxhealth.runtime.events import Origin
from ctxhealth.text.masking import mask
from ctxhealth.text.quoting import printable

_logger = logging.getLogger("ctxhealth.findings")
_LEVELS = {Severity.INFO: logging.INFO, Severity.WARNING: logging.WARNING, Severity.CRITICAL: logging.ERROR}


def deliver(origin: Origin, finding: Finding) -> None:
    try:
        _log(finding)
    except BaseException as error:
        note_fault("a finding could not be logged", error)
    for listener in origin.listeners:
        try:
            if inspect.iscoroutine(result := listener(finding)):
                result.close()
                note_fault("on_finding returned a coroutine", "nothing awaits it; use asyncio.run_coroutine_threadsafe")
        except BaseException as error:  # Even sys.exit() in there must not end the recording thread.
            note_fault("on_finding raised", error)


def _log(finding: Finding) -> None:
    # Logs travel, so the line quotes no message; a handler that wants the evidence reads `record.finding`.
    line = " ".join(f"{finding.headline} {finding.advice} (session {finding.session_id})".split())
    _logger.log(_LEVELS[finding.severity], "ctxhealth: %s", printable(mask(line)), extra={"finding": finding})
