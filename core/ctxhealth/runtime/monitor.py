"""What an adapter talks to."""

from __future__ import annotations

import inspect
import itertools
import uuid

from ctxhealth.model.errors import InputError
from ctxhealth.model.settings import Settings
from ctxhealth.plugins.faults import note_fault
from ctxhealth.runtime import process
from ctxhealth.runtime.events import Listener, Origin
from ctxhealth.runtime.runs import Run
from ctxhealth.runtime.scope import Tags, checked_agent, checked_id, checked_tags, current_scope, note_latest
from ctxhealth.runtime.snapshots import freeze_any
from ctxhealth.sessions.capture import Capture
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.sessions.stores import StoreChoice, locate

_run_numbers = itertools.count()


class Monitor:
    """Records runs, and analyses them on a background thread that all monitors of one store share.

    Bad options raise here. After that nothing raises, waits or touches the disk on the caller's thread.
    `on_finding` is called on the background thread, once the finding is in the store.
    """

    _freeze = staticmethod(freeze_any)

    def __init__(
        self,
        *,
        framework: str | None = None,
        format: str | None = None,
        session_id: object = None,
        agent: str | None = None,
        tags: Tags = None,
        store: StoreChoice = None,
        capture: str | None = None,
        on_finding: Listener | None = None,
        settings: Settings | None = None,
    ) -> None:
        if on_finding is not None and (not callable(on_finding) or inspect.iscoroutinefunction(on_finding)):
            raise InputError("expected a plain function that takes a Finding", "on_finding")
        self._framework, self._format = framework, format
        self._session_id, self._agent, self._tags = checked_id(session_id), checked_agent(agent), checked_tags(tags)
        self._capture, self._settings = Capture.choose(capture), _settings(settings)
        self._on_finding = on_finding
        self._location = locate(store)
        process.recorder_for(self._location)

    def run(self, conversation_id: object = None, *, run_id: object = None) -> Run:
        """Begin a root run. Its session is the one given to the monitor or to `session()`, else the first id here."""
        scope = current_scope()
        lasting = self._session_id or (scope and scope.session_id)
        thread = None if conversation_id in (None, "") else str(conversation_id)
        lasting = lasting or thread
        origin = Origin(
            number=next(_run_numbers),
            session_id=lasting or str(run_id or uuid.uuid4()),
            transient=not lasting,
            tags=self._tags + (scope.tags if scope else ()),
            framework=self._framework,
            format=self._format,
            capture=self._capture,
            settings=self._settings,
            listeners=[self._on_finding] if self._on_finding is not None else [],
            thread=None if thread == lasting else thread,
        )
        note_latest(origin.session_id)
        return Run(origin, self._location, self._agent or (scope.agent if scope else None), self._freeze)


def _settings(given: Settings | None) -> Settings:
    """A slip in a file must not stop an agent from starting."""
    try:
        return resolve_settings(given)
    except InputError as error:
        if given is not None:
            raise
        note_fault("the default settings are used", str(error))
        return Settings()
