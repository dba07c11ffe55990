"""HTTP: listening, routing, and putting answers on the wire."""

import json
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Protocol
from urllib.parse import urlsplit

from loopback import chat, messages, responses
from loopback.request import Json, Request
from loopback.script import Failure, Reply, new_id
from loopback.sse import Event, cut

# Only a script that is stuck takes this long to stop, and it should not hang the test run.
STOP_SECONDS = 5


class WireFormat(Protocol):
    """What each API's module provides."""

    CALL_PREFIX: str
    REQUEST_ID_HEADER: str

    def read(self, body: Json, headers: dict[str, str]) -> Request: ...
    def broken_pair(self, body: Json) -> str | None: ...
    def plain(self, reply: Reply, request: Request) -> Json: ...
    def stream(self, reply: Reply, request: Request) -> Iterator[Event]: ...
    def error(self, failure: Failure) -> Json: ...
    def error_event(self, failure: Failure, position: int) -> Event: ...


ROUTES: dict[str, WireFormat] = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}


class Listener(socketserver.TCPServer):
    """A thread per connection. Not `HTTPServer`, which looks up the machine's name when it binds."""

    # The default backlog of five stalls a burst of concurrent clients.
    request_queue_size = socket.SOMAXCONN

    def __init__(self, answer: Callable[[WireFormat, Request], Reply | Failure]):
        super().__init__(("127.0.0.1", 0), Connection)
        self.answer = answer
        self.errors: list[BaseException] = []
        self._open: dict[socket.socket, threading.Thread] = {}
        self._stopping = False
        self._acceptor = threading.Thread(target=self._accept, name="loopback", daemon=True)

    def start(self) -> None:
        self._acceptor.start()

    def stop(self) -> None:
        self._stopping = True
        # Waking the acceptor with a connection spares every test the polling interval of `serve_forever`.
        with socket.socket() as knock:
            knock.connect(self.server_address)
            self._acceptor.join()
        self.server_close()
        for client in self._open:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        for thread in self._open.values():
            thread.join(STOP_SECONDS)

    def process_request(self, request: socket.socket, client_address: tuple[str, int]) -> None:
        thread = threading.Thread(target=self._serve, args=(request, client_address), name="loopback", daemon=True)
        self._open = {client: serving for client, serving in self._open.items() if serving.is_alive()}
        self._open[request] = thread
        thread.start()

    def _accept(self) -> None:
        while not self._stopping:
            self.handle_request()

    def _serve(self, client: socket.socket, address: tuple[str, int]) -> None:
        try:
            # A client may hang up at any moment.
            with suppress(OSError):
                self.finish_request(client, address)
        finally:
            self.shutdown_request(client)


class Connection(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    # With Nagle's algorithm each small write waits about 40 ms for a delayed acknowledgement.
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        """Tests read `Loopback.requests`, not an access log."""

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = urlsplit(self.path).path
        if path not in ROUTES:
            self._fail(chat, Failure(404, f"The loopback server serves {', '.join(ROUTES)}, not {path}."))
            return
        wire = ROUTES[path]
        try:
            request = wire.read(json.loads(raw), {name.lower(): value for name, value in self.headers.items()})
        except (ValueError, LookupError, TypeError, AttributeError) as problem:
            self._fail(wire, Failure(400, f"Malformed request: {problem!r}"))
            return
        self._respond(wire, request)

    def _respond(self, wire: WireFormat, request: Request) -> None:
        streamed = request.body.get("stream")
        try:
            step = self.server.answer(wire, request)
            if isinstance(step, Reply):
                step = step.answering(request, wire.CALL_PREFIX)
                content = list(wire.stream(step, request)) if streamed else wire.plain(step, request)
        except BaseException as error:  # `pytest.fail` does not raise an Exception.
            self.server.errors.append(error)
            step = Failure(400, f"The loopback script raised {error!r}", "script_error")
        if isinstance(step, Failure):
            self._fail(wire, step)
        elif streamed:
            self._stream(wire, step, content)
        elif step.cut_with:
            self._fail(wire, step.cut_with)
        elif step.cut_after is not None:
            self.close_connection = True
        else:
            self._send_json(wire, 200, content, {})

    def _fail(self, wire: WireFormat, failure: Failure) -> None:
        # Both SDKs obey this hint, so a test of retries does not sit through their backoff.
        self._send_json(wire, failure.status, wire.error(failure), {"retry-after-ms": "1"})

    def _send_json(self, wire: WireFormat, status: int, body: Json, headers: dict[str, str]) -> None:
        data = json.dumps(body).encode()
        self._send_head(wire, status, {"content-type": "application/json", "content-length": str(len(data)), **headers})
        self.wfile.write(data)

    def _stream(self, wire: WireFormat, reply: Reply, events: list[Event]) -> None:
        if reply.cut_after is not None:
            events = cut(events, reply.cut_after)
        if reply.cut_with:
            events.append(wire.error_event(reply.cut_with, len(events)))
        self._send_head(wire, 200, {"content-type": "text/event-stream; charset=utf-8", "transfer-encoding": "chunked"})
        # Closing before the empty last chunk is what a client sees as a dropped connection.
        keep_alive, self.close_connection = not self.close_connection, True
        previous = None
        for event in events:
            if event.delta == previous == "text" and not self._pause(reply):
                return
            self._send_chunk(event.encode())
            previous = event.delta
        if reply.cut_after is None or reply.cut_with:
            self._send_chunk(b"")
            self.close_connection = not keep_alive

    def _pause(self, reply: Reply) -> bool:
        """Run `between_chunks`, and say whether the stream should go on."""
        try:
            if reply.between_chunks:
                reply.between_chunks()
        except BaseException as error:
            self.server.errors.append(error)
            return False
        return True

    def _send_head(self, wire: WireFormat, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {wire.REQUEST_ID_HEADER: new_id("req_"), **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
