"""A server on 127.0.0.1 that speaks the providers' wire formats, and the environment that leads clients to it."""

from __future__ import annotations

import json
import os
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from ctxhealth.formats.answers.answer import Answer
from ctxhealth.formats.answers.anthropic import message_answer
from ctxhealth.formats.answers.chat import chat_answer
from ctxhealth.formats.answers.responses import responses_answer
from ctxhealth.formats.conversation import Conversation, read
from ctxhealth.formats.replies import Reply
from ctxhealth.formats.residue import Json
from ctxhealth.model.errors import describe
from ctxhealth.testing.failures import RecordedError, details_of
from ctxhealth.text.quoting import quote
from ctxhealth.text.tokens import ESTIMATE

# By the end of the path, so that one base URL suits the clients that add `/v1` and those that expect it.
_ROUTES: dict[str, tuple[str, Callable[[Json, Reply], Answer]]] = {
    "/chat/completions": ("openai-chat", chat_answer),
    "/responses": ("openai-responses", responses_answer),
    "/v1/messages": ("anthropic", message_answer),
}
_HOST = "127.0.0.1"
# How long the end of a test may wait for the server to notice it.
_POLL_SECONDS = 0.01


@contextmanager
def serving(reply_to: Callable[[Conversation], Reply], refuse: Callable[[str], object]) -> Iterator[str]:
    """Gives the base URL. `refuse` hears of each request that could not be put to `reply_to`."""
    with _Server(reply_to, refuse) as server:
        url = f"http://{_HOST}:{server.server_address[1]}"
        threading.Thread(
            target=server.serve_forever, args=[_POLL_SECONDS], name="ctxhealth-playback", daemon=True
        ).start()
        try:
            with _environment(_variables(url)):
                yield url
        finally:
            server.shutdown()


def _variables(url: str) -> dict[str, str]:
    direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), _HOST]))
    return {
        # The SDKs read the first of each pair; LangChain and LiteLLM let another name override it.
        **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], f"{url}/v1"),
        **dict.fromkeys(["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"], url),
        **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "playback"),
        **dict.fromkeys(["no_proxy", "NO_PROXY"], "*" if direct.startswith("*,") else direct),
    }


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


class _Server(socketserver.ThreadingTCPServer):
    """Not `HTTPServer`, which looks up the machine's name and can stall without a network."""

    daemon_threads = True
    request_queue_size = 256  # The default of 5 makes parallel branches wait for a retransmission.

    def __init__(self, reply_to: Callable[[Conversation], Reply], refuse: Callable[[str], object]) -> None:
        super().__init__((_HOST, 0), _Handler)
        self.reply_to, self.refuse = reply_to, refuse


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        try:
            self._send(200, *self._answer())
        except RecordedError as error:
            self._fail(error.status_code, details_of(error))
        except Exception as error:
            reason = str(error)
            if not isinstance(error, AssertionError):
                reason = quote(f"{self.command} {self.path} cannot be played back. {describe(error)}")
                self.server.refuse(reason)
            self._fail(400, {"type": "invalid_request_error", "code": "not_in_recording", "message": reason})

    do_GET = do_DELETE = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """A test's output is no place for an access log."""

    def _answer(self) -> tuple[str, bytes]:
        content = self.rfile.read(int(self.headers.get("content-length") or 0))
        path = self.path.partition("?")[0]
        if path.endswith("/v1/messages/count_tokens"):  # Some frameworks ask before each call. No step records it.
            asked = read(json.loads(content), format="anthropic")
            return Answer({"input_tokens": ESTIMATE.request(asked.messages, asked.tools)}, []).http(streamed=False)
        route = next((route for ending, route in _ROUTES.items() if path.endswith(ending)), None)
        if route is None or self.command != "POST":
            raise LookupError("a recording holds only calls to Chat Completions, Responses and Messages")
        (format, answer), body = route, json.loads(content)
        # A stored prompt needs no input.
        request = read(body if "messages" in body else {"input": [], **body}, format=format)
        return answer(body, self.server.reply_to(request)).http(streamed=bool(body.get("stream")))

    def _fail(self, status: int, details: Mapping[str, Any]) -> None:
        envelope = {"type": "error"} if "/messages" in self.path else {}
        self._send(status, "application/json", json.dumps({**envelope, "error": details}, default=str).encode())

    def _send(self, status: int, kind: str, content: bytes) -> None:
        with suppress(ConnectionError):  # The agent may have been cancelled.
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(content)))
            # A step is a call with all of its SDK's retries, so the error that it recorded was the last.
            self.send_header("x-should-retry", "false")
            self.end_headers()
            self.wfile.write(content)
