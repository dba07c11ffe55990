"""A stand-in for a model, which answers from a recording."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from ctxhealth.formats.answers.chat import chat_answer
from ctxhealth.formats.conversation import Conversation, read
from ctxhealth.formats.replies import Reply
from ctxhealth.model.errors import ContextHealthError, InputError
from ctxhealth.model.step import Step
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.stores import StoreChoice
from ctxhealth.testing.failures import error_from
from ctxhealth.testing.health import load
from ctxhealth.testing.matching import Outliner
from ctxhealth.testing.player import Player
from ctxhealth.testing.recording import read_recording, write_recording
from ctxhealth.testing.server import serving
from ctxhealth.text.quoting import counted, quote

Source = Session | str | int | uuid.UUID | os.PathLike[str]


class Playback:
    """Answers each request with the reply that was recorded for it. Call it, or run an agent inside `with`.

    `recording` is a `Session`, a stored session's id, or a file from `save`: a path object, or a name that ends in
    `.json`. With `strict`, a request that was not recorded fails the test, and so does a step left unplayed; without,
    it gets the reply of the nearest step left. Text that matches a pattern in `ignore` is not compared.
    """

    def __init__(
        self,
        recording: Source,
        *,
        strict: bool = True,
        ignore: Iterable[str | re.Pattern[str]] = (),
        store: StoreChoice = None,
    ) -> None:
        self._steps, self._strict = _steps_of(recording, store), strict
        if not self._steps:
            raise InputError("there is no model call to play back", "recording")
        self._player = Player(self._steps, Outliner(ignore), strict=strict)
        self._exits = ExitStack()
        self._url: str | None = None

    def __call__(self, request: object) -> dict[str, Any]:
        """An OpenAI chat response for a request body, or its assistant message for a list. Either in any format."""
        __tracebackhide__ = True
        conversation = read(request)
        response = chat_answer({}, self._reply_to(conversation)).response
        return response if conversation.shape.key else dict(response["choices"][0]["message"])

    def __enter__(self) -> Self:
        """Serve the recording from its start. OpenAI and Anthropic clients made inside the block are led to it."""
        if self._url:
            raise ContextHealthError("this Playback is being served already")
        self._player.rewind()
        self._url = self._exits.enter_context(serving(self._reply_to, self._player.refusals.append))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        __tracebackhide__ = True
        self._exits.close()
        self._url = None
        # Even a lenient test has tested nothing if its client went elsewhere.
        if error is None and (self._strict or self._player.is_untouched()):
            self.assert_played()
        # What the agent raised is then only its view of the refusal. An interrupt is left alone.
        elif isinstance(error, Exception | None):
            self._assert_answered()

    @property
    def base_url(self) -> str:
        """For a client that does not take its address from the environment. It suits OpenAI's and Anthropic's."""
        if self._url is None:
            raise ContextHealthError("a Playback has a base_url only inside its `with` block")
        return self._url

    @property
    def differences(self) -> list[str]:
        """For each request that was not in the recording, where it first differs from the nearest step."""
        return list(self._player.differences)

    def assert_played(self) -> None:
        """Fail unless every request was answered and every step was played."""
        __tracebackhide__ = True
        self._assert_answered()
        if left := self._player.unplayed():
            lines = [f"{len(left)} of {counted(len(self._steps), 'recorded step')} went unplayed, beginning with"]
            first = left[0]
            ending = first.error or (first.reply.verbatim if first.reply else "no reply")
            lines.append(f"  step {first.number}: {len(first.request)} messages -> {quote(ending)}")
            if self._player.is_untouched():
                lines.append("No request arrived. Make the client inside the `with` block, or give it `base_url`.")
            raise AssertionError("\n".join(lines))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the recording as a JSON file to commit, with secrets masked."""
        write_recording(self._steps, Path(path))

    def _assert_answered(self) -> None:
        __tracebackhide__ = True
        if refusals := self._player.refusals:
            later = f"\n{counted(len(refusals) - 1, 'later request')} had no answer either." * (len(refusals) > 1)
            raise AssertionError(refusals[0] + later)

    def _reply_to(self, request: Conversation) -> Reply:
        __tracebackhide__ = True
        # A `with` block is one run. Outside it there is no telling where one replay ends and the next begins.
        step = self._player.play(request, again=self._url is None)
        if step.reply is None:
            raise error_from(step.error or f"step {step.number} was recorded without a reply")
        return Reply(step.reply, step.usage, request.model or step.model)


def _steps_of(recording: Source, store: StoreChoice) -> Sequence[Step]:
    if isinstance(recording, os.PathLike) or (isinstance(recording, str) and recording.endswith(".json")):
        return read_recording(Path(recording))
    if isinstance(recording, str | int | uuid.UUID):
        recording = load(str(recording), store)
    if not isinstance(recording, Session):
        raise InputError(f"expected a Session, its id or a path, got {type(recording).__name__}", "recording")
    if recording.capture == "metadata":
        raise InputError("the session was captured as metadata, which keeps no text to play back", "recording")
    return recording.steps
