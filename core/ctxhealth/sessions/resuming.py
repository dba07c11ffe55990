"""Getting a recorded session back as a history that a model will accept."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ctxhealth.formats.conversation import encode, find_format
from ctxhealth.formats.mending import mend_pairs
from ctxhealth.formats.plain import plain
from ctxhealth.model.errors import ContextHealthError, SessionNotFoundError
from ctxhealth.model.message import Message
from ctxhealth.plugins.faults import logger
from ctxhealth.sessions.capture import Capture
from ctxhealth.sessions.loading import load_checkpoints, load_findings, load_messages, load_results, load_steps
from ctxhealth.sessions.resume_points import choose, whole_request
from ctxhealth.sessions.stores import StoreChoice, open_for_reading
from ctxhealth.text.quoting import counted, printable

DEFAULT_FORMAT = "openai-chat"


class Resumed(list[Any]):
    """The list of messages to go on from.

    `body` has them under the keys of a request, with the system prompt where the format keeps that apart. `notes` say
    how they differ from what the model was sent; `masked` means that secrets are among the differences.
    """

    def __init__(
        self, body: dict[str, Any], *, session_id: str, step: int, format: str, masked: bool, notes: Sequence[str]
    ) -> None:
        key, *others = body
        super().__init__(body[key])
        self._key, self._others = key, {name: body[name] for name in others}
        self.session_id, self.step, self.format, self.masked, self.notes = session_id, step, format, masked, list(notes)

    @property
    def messages(self) -> list[Any]:
        return list(self)

    @property
    def body(self) -> dict[str, Any]:
        return {self._key: list(self), **self._others}

    def to_dict(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("session_id", "step", "format", "masked", "notes")}
        return facts | {"body": plain(self.body)}

    def __str__(self) -> str:
        title = f"Session {self.session_id} at step {self.step}: {counted(len(self), 'message')} as {self.format}."
        return printable(" ".join([title, *self.notes]))


def resume(
    session_id: str, *, at: int | str | None = None, format: str | None = None, store: StoreChoice = None
) -> Resumed:
    """A valid history, with a step's reply and finished tool results, in its own format or any other.

    `at` is a step's number, a checkpoint's label or "last_healthy"; by default, the last step.
    """
    format = format and find_format(format).name
    opened = open_for_reading(store)
    rows = opened.session_rows(session_id := str(session_id))
    contents = load_messages(rows)
    if not (steps := load_steps(rows, contents)):
        raise SessionNotFoundError(f"{opened.location}: no steps in a session {session_id!r}")
    step, with_reply = choose(at, steps, load_findings(rows), load_checkpoints(rows))
    modes = {row["capture"] for row in rows["steps"] if row["step"] == step.number or step.partial}
    if Capture.METADATA in modes:
        raise ContextHealthError(f'session {session_id!r} cannot be resumed: capture="metadata" keeps no content')

    messages = whole_request(step, steps)
    format = format or _format_of(messages)
    if with_reply and step.reply:
        messages += [step.reply, *load_results(rows, contents).get(step.number, ())]
    messages, unanswered, dropped = mend_pairs(messages)
    masked = Capture.REDACTED in modes and any("[secret:" in json.dumps(each.to_dict()) for each in messages)
    body = encode(messages, format)
    notes = {
        "The system prompt is in `body`, and not in the list.": len(body) > 1,
        'Secrets were masked when it was recorded; capture="full" keeps them.': masked,
        f"{counted(len(unanswered), 'tool call')} had no result, and the history says so.": unanswered,
        f"{counted(len(dropped), 'tool result')} had no call, and had to go.": dropped,
        "What the provider held was rebuilt by taking the earlier steps as one chain.": step.partial,
        "It comes from a graph's state, which may lack the system prompt.": step.from_state,
    }
    resumed = Resumed(
        body,
        session_id=session_id,
        step=step.number,
        format=format,
        masked=masked,
        notes=[note for note, applies in notes.items() if applies],
    )
    if masked:
        logger.warning("ctxhealth: %s", resumed)
    return resumed


def _format_of(messages: Sequence[Message]) -> str:
    return next((message.format for message in reversed(messages) if message.format), DEFAULT_FORMAT)
