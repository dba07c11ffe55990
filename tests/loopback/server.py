"""The server a test holds: its lifetime, its record of requests, and the choice of each answer."""

import threading
from typing import Self

from loopback.connection import Listener, WireFormat
from loopback.request import Request
from loopback.script import Failure, Reply, Script, Step


class Loopback:
    """Serves all three APIs on an ephemeral port of 127.0.0.1 for the length of a `with` block.

    `script` is a list of steps played in order, or a function from the request to a step; a string is a text reply.
    `window` rejects requests over that many tokens, and `strict` rejects broken tool pairs. A rejected request is
    recorded but uses up no step. `latency` is the seconds to wait before each answer.

    An exception in the script or in `between_chunks` is raised again when the block ends.
    """

    def __init__(self, script: Script = (), window: int | None = None, strict: bool = True, latency: float = 0.0):
        self.window = window
        self.strict = strict
        self.latency = latency
        self.requests: list[Request] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self.script = script

    @property
    def script(self) -> Script:
        """Assigning a script starts it from its first step."""
        return self._script

    @script.setter
    def script(self, script: Script) -> None:
        with self._lock:
            # A lone string would otherwise be played one character at a time.
            self._script = [script] if isinstance(script, Step) else script
            self._played = 0

    @property
    def anthropic_url(self) -> str:
        host, port = self._listener.server_address
        return f"http://{host}:{port}"

    @property
    def openai_url(self) -> str:
        return f"{self.anthropic_url}/v1"

    def __enter__(self) -> Self:
        self._closing.clear()
        self._listener = Listener(self._answer)
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._listener.stop()
        # Raised even over the test's own exception, which is usually only the client's view of this one.
        if self._listener.errors:
            raise self._listener.errors[0]

    def _answer(self, wire: WireFormat, request: Request) -> Reply | Failure:
        # One lock over both, so that requests[n] and the script's order agree under concurrent clients.
        with self._lock:
            self.requests.append(request)
            step = self._rejection(wire, request) or self._next_step()
        self._closing.wait(self.latency)
        # Outside the lock, so that a script can hold one request until another arrives.
        if callable(step):
            step = step(request)
        if not isinstance(step, Step):
            raise TypeError(f"A script step must be a Reply, a Failure or a string, not {step!r}")
        return Reply(step) if isinstance(step, str) else step

    def _rejection(self, wire: WireFormat, request: Request) -> Failure | None:
        if self.strict and (problem := wire.broken_pair(request.body)):
            return Failure(400, problem)
        if self.window is not None and request.tokens > self.window:
            return Failure.overflow(request.tokens, self.window)
        return None

    def _next_step(self) -> Step | Script:
        if callable(self._script):
            return self._script
        if self._played == len(self._script):
            # A 400, because clients retry a 500 and would bury the cause.
            return Failure(400, f"The loopback script ran out after {self._played} step(s).", "script_exhausted")
        self._played += 1
        return self._script[self._played - 1]
