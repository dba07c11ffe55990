"""What the shared store's tests share: other machines, and a network that can fail."""

import os
import select
import socket
import subprocess
import textwrap
import threading
from contextlib import suppress
from pathlib import Path

from ctxhealth_postgres.store import PostgresStore
from store import recording

STEP_COUNTS = "SELECT count(*), count(DISTINCT (session_id, step)) FROM steps"
# An interpreter that starts on a busy test machine is neither stuck nor cut off.
PATIENT = """
import ctxhealth.runtime.process, ctxhealth_postgres.sender
ctxhealth.runtime.process.PATIENCE_SECONDS = ctxhealth_postgres.sender.RECORDING_SECONDS = 30
"""


def run_script(source, **options):
    return recording.run_script(PATIENT + textwrap.dedent(source), **options)


def elsewhere(folder):
    """The environment of a process on another machine."""
    return os.environ | {"CTXHEALTH_SPOOL": str(folder)}


def other_machine(url, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CTXHEALTH_SPOOL", str(folder))
        return PostgresStore(url)


def stored_steps(postgres, url):
    """Asked of the server itself, since a query of ours would first send what waits."""
    return postgres.run("SELECT count(*) FROM ctxhealth.events WHERE target = 'steps'", url)[0][0]


def files_with(text, folder):
    """Read in another process, since closing a file here would drop SQLite's locks on it."""
    source = f"""
        for file in Path({str(folder)!r}).rglob("*"):
            if file.is_file() and {text.encode()!r} in file.read_bytes():
                print(file)
    """
    return [Path(line).name for line in subprocess.check_output(recording.program(source), text=True).splitlines()]


class Network:
    """Relays to the server. While `frozen` it passes nothing on; it can also lose the answer to one write's COMMIT."""

    def __init__(self, port):
        self.frozen = self.lose_commit = False
        self._target, self._open = port, True
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def close(self):
        self._open = False
        self._thread.join()

    def _relay(self):
        peers, wrote, doomed = {}, set(), set()
        while self._open:
            for each in select.select([] if self.frozen else [self._listener, *peers], [], [], 0.02)[0]:
                if each is self._listener:
                    client, server = each.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                    peers |= {client: server, server: client}
                elif each in peers and not self.frozen:
                    with suppress(OSError):
                        if (data := each.recv(65536)) and each not in doomed:
                            if self.lose_commit and b"INSERT INTO events" in data:
                                wrote.add(each)
                            if each in wrote and b"COMMIT" in data:
                                self.lose_commit = False
                                doomed.add(peers[each])
                            peers[each].sendall(data)
                            continue
                    peers.pop(other := peers.pop(each)).close()
                    other.close()
        for each in self._listener, *peers:
            each.close()
