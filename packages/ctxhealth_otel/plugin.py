"""Registers the exporter. Imports nothing more unless it is switched on."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ctxhealth.model.errors import InputError
from ctxhealth.plugins.faults import note_fault
from ctxhealth.plugins.hooks import hookimpl
from ctxhealth_otel.targets import Target, target_named, wanted

if TYPE_CHECKING:
    from ctxhealth_otel.sender import Sender

_senders: dict[Target, Sender] = {}


@hookimpl
def ctxhealth_exporters() -> list[Sender]:
    senders = []
    for name in wanted(os.environ):
        try:
            target = target_named(name, os.environ)
        except InputError as error:
            note_fault(f"nothing is exported to {name[:20]}", str(error))
            continue
        if target:
            from ctxhealth_otel.sender import Sender

            senders.append(_senders.get(target) or _senders.setdefault(target, Sender(target)))
    return senders
