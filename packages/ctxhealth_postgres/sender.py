"""Gets events to the server: at once while it answers, and through the spool when it does not."""

from __future__ import annotations

import random
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from ctxhealth.model.errors import StoreError, StoreReplacedError
from ctxhealth.model.intervention import Spend
from ctxhealth.model.store import Forgotten, Row
from ctxhealth.plugins.faults import note_fault
from ctxhealth.plugins.forks import at_fork
from ctxhealth.sessions.forgetting import tombstone
from ctxhealth_postgres import events
from ctxhealth_postgres.server import Server
from ctxhealth_postgres.spool import Spool, SpoolError, mark_by_clock

# The silence after which the spool takes over. It is less than an exit waits for a recording thread that is stuck.
RECORDING_SECONDS = 3.0
# An agent waits for this one.
SPENT_SECONDS = 1.0
# The pause between tries to reach the server doubles from the first to the last.
FIRST_PAUSE_SECONDS = 0.5
LAST_PAUSE_SECONDS = 15.0
# How often a process that records looks for events that a dead one has left.
LOOK_SECONDS = 30.0
_SENDING_SECONDS = 300.0
OUTAGE = "the shared store cannot be written, so events wait on disk"
STRANDED = "events that wait on disk cannot be sent"


class Sender:
    """During an outage, only a thread of its own and an explicit `send` wait for the server."""

    def __init__(self, server: Server, spool: Spool) -> None:
        self._server, self._spool = server, spool
        self._outage: str | None = None
        self._identity: str | None = None
        self._pause, self._due = FIRST_PAUSE_SECONDS, 0.0
        self._thread: threading.Thread | None = None
        _senders.add(self)

    def forgotten(self, mark: int | None) -> Forgotten:
        if not self._outage:
            with self._trying(), self._server.reading(RECORDING_SECONDS) as tx:
                if tx and mark is not None and tx.state.mark > mark:
                    return Forgotten(tx.state.mark, frozenset(owner for owner, _ in tx.run("tombstones", [mark])))
                return Forgotten(tx.state.mark if tx else 0)
        return Forgotten(mark_by_clock() if mark is None else mark)

    def reserve_steps(self, wanted: Mapping[str, range]) -> dict[str, int]:
        owners = {session_id: tombstone(session_id) for session_id in wanted}
        asked = {owners[session_id]: steps for session_id, steps in wanted.items()}
        # A machine with no disk to write to can still record while the server answers.
        with suppress(StoreError):
            asked = self._spool.beyond_unconfirmed(asked)
        starts = self._granted(asked)
        try:
            starts = self._spool.settle(asked, starts)
        except StoreError:
            if len(starts) < len(asked):
                raise
        return {session_id: starts[owner] for session_id, owner in owners.items()}

    def append(self, rows: Sequence[Row], mark: int | None) -> None:
        if not self._outage:
            with self._trying():
                with self._server.writing(RECORDING_SECONDS) as tx:
                    if mark is not None and events.hold_tombstones(tx, mark):
                        raise StoreReplacedError(f"{self._server.url.shown}: a session was forgotten meanwhile")
                    events.add(tx, rows)
                return
        self._spool.keep(rows, mark)
        # Another thread may have ended the outage while these were on their way to the spool.
        if not self._outage:
            self._due = 0.0

    def spent(self, session_id: str) -> Spend:
        if not self._outage:
            with self._trying(), self._server.reading(SPENT_SECONDS) as tx:
                [(steps, tokens, cost)] = (tx and tx.run("spent", [tombstone(session_id)])) or [Spend()]
                return Spend(steps, int(tokens), cost)
        raise StoreError(self._outage or f"{self._server.url.shown}: did not answer")

    def send(self, timeout: float) -> None:
        """Empty the spool now."""
        deadline = time.monotonic() + timeout
        if self._outage or self._spool.count():
            # Before taking the spool's lock, so that an outage holds nobody up for long.
            with self._server.writing(RECORDING_SECONDS):
                pass
            # A spool that is damaged or full must not keep new events from a server that answers.
            with suppress(SpoolError):
                self._spool.send(self._server, deadline)
            self._outage, self._pause = None, FIRST_PAUSE_SECONDS
            # Until now, this process went on adding to it.
            self._spool.send(self._server, deadline)

    def tend(self) -> bool:
        if self._thread and self._thread.is_alive():
            return True
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + LOOK_SECONDS
            if self._outage or self._spool.count():
                self._thread = threading.Thread(target=self._catch_up, name="ctxhealth-spool", daemon=True)
                # No thread starts while the interpreter shuts down, and the exit sends what is left.
                with suppress(RuntimeError):
                    self._thread.start()
                return True
        return self._outage is not None

    def _granted(self, asked: Mapping[str, range]) -> dict[str, int]:
        if not self._outage:
            with self._trying():
                with self._server.writing(RECORDING_SECONDS) as tx:
                    known, self._identity = self._identity, tx.state.identity
                    granted = events.reserve(tx, asked) if known in (None, self._identity) else None
                if granted is None:
                    raise StoreReplacedError(f"{self._server.url.shown}: its tables were dropped or replaced")
                return granted
        return {}

    def _catch_up(self) -> None:
        try:
            self.send(_SENDING_SECONDS)
        except SpoolError as error:
            note_fault(STRANDED, error)
        except Exception as error:
            self._pause = min(self._pause * 2, LAST_PAUSE_SECONDS)
            self._failed(error)

    @contextmanager
    def _trying(self) -> Iterator[None]:
        """A failure begins an outage, and the caller goes on after the block."""
        try:
            yield
        except StoreReplacedError:
            raise
        except StoreError as error:
            self._failed(error)

    def _failed(self, error: Exception) -> None:
        self._outage = str(error)
        # Spread out, so that a server that comes back is not met by every process at once.
        self._due = time.monotonic() + self._pause * _chance.uniform(0.5, 1)
        note_fault(OUTAGE, error)


def _leave_to_parent() -> None:
    for sender in _senders:
        sender._thread = None


# Drawing from the `random` module's own generator would change a seeded host's numbers.
_chance = random.SystemRandom()
_senders: weakref.WeakSet[Sender] = weakref.WeakSet()
at_fork(in_child=_leave_to_parent)
