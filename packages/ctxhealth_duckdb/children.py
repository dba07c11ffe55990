"""Running short-lived Python processes."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from ctxhealth.model.errors import StoreError


def spawn(*arguments: str) -> subprocess.Popen[str]:
    """Start this interpreter again, with the same packages but without the user's script folder on its path."""
    path = [entry for entry in sys.path[1:] if isinstance(entry, str) and entry]
    try:
        return subprocess.Popen(
            [_interpreter(), "-P", *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join([*path, str(Path(__file__).parents[1])])},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            # Ctrl-C in the user's terminal should not reach it.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise StoreError(f"could not start Python: {error}") from error


def finish(child: subprocess.Popen[str], timeout: float) -> None:
    """Wait for a child, and raise its last words if it failed. One that outlasts the wait is left to go on."""
    try:
        _, complaint = child.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        raise StoreError(f"still at work after {timeout:.0f} seconds; it goes on in the background") from None
    if child.returncode:
        raise StoreError(complaint.strip().rpartition("\n")[2] or f"Python exited with {child.returncode}")


def _interpreter() -> str:
    # In an embedding server or a frozen application, sys.executable is the application itself.
    for candidate in (Path(sys.executable), Path(sys.prefix, "bin", "python3"), Path(sys.prefix, "python.exe")):
        if candidate.name.lower().startswith(("python", "pypy")) and candidate.exists():
            return str(candidate)
    raise StoreError("found no Python interpreter to start")
