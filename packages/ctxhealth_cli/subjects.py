"""What a SESSION_OR_FILE argument names."""

from __future__ import annotations

from pathlib import Path

from ctxhealth.model.errors import InputError, SessionNotFoundError
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.stores import open_for_reading
from ctxhealth.sessions.traces import session_of_trace
from ctxhealth_cli.files import STDIN, label
from ctxhealth_cli.queries import whole_id
from ctxhealth_cli.transcripts import sole_transcript


def session_from(name: str, store: str | None) -> Session:
    """A file's one transcript, or else the stored session whose id is or starts with `name`."""
    if names_file(name):
        transcript = sole_transcript(name)
        if transcript.trace:
            return session_of_trace(transcript.trace, resolve_settings(None))
        session = Session.from_messages(transcript.data)
        if not session.steps:
            raise InputError("holds no reply from a model, and so no step", label(name))
        return session
    opened = open_for_reading(store)
    try:
        return Session.load(whole_id(opened, name), store=store)
    except SessionNotFoundError:
        raise SessionNotFoundError(f"{name}: no such file, and no such session in {opened.location}") from None


def names_file(name: str) -> bool:
    """A pipe counts. An id may be too long for a path, or the same as a folder's name."""
    if not name:
        raise InputError("expected a session's id or a file", "SESSION_OR_FILE")
    try:
        return name == STDIN or (Path(name).exists() and not Path(name).is_dir())
    except (OSError, ValueError):
        return False
