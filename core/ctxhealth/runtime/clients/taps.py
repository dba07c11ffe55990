"""Listens to an HTTP response as its owner reads it.

Every kind of stream, helper and raw response reads through the same two methods of the HTTP response. Hooking those
leaves the SDK's own objects as they are, and never reads ahead of the host.
"""

from __future__ import annotations

import weakref
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any

from ctxhealth.runtime.clients.bodies import Body, Unfinished

_HOOKED = ("iter_bytes", "aiter_bytes", "close", "aclose")
_LEFT = "the response was left before its end"


def tap(response: Any, body: Body) -> None:
    try:
        content = response.content
    except RuntimeError:  # It has not been read yet.
        _Tap(response, body)
    else:
        body.feed(content)
        body.end()


class _Tap:
    def __init__(self, response: Any, body: Body) -> None:
        self._response, self._body = response, body
        self._own = {name: getattr(response, name) for name in _HOOKED}
        self._shadowed = {name: vars(response)[name] for name in _HOOKED if name in vars(response)}
        self._reading = False
        self._dropped = weakref.finalize(response, body.end, Unfinished(_LEFT))
        # At exit the recorder writes the calls that never ended.
        self._dropped.atexit = False
        vars(response).update({name: getattr(self, name) for name in _HOOKED})

    def iter_bytes(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        chunks = self._own["iter_bytes"](*args, **kwargs)
        while True:
            try:
                with self.reading():
                    chunk = self.heard(next(chunks))
            except StopIteration:
                return
            yield chunk

    def aiter_bytes(self, *args: Any, **kwargs: Any) -> _AsyncChunks:
        return _AsyncChunks(self, self._own["aiter_bytes"](*args, **kwargs))

    def close(self) -> None:
        self._closing()
        self._own["close"]()

    async def aclose(self) -> None:
        self._closing()
        await self._own["aclose"]()

    @contextmanager
    def reading(self) -> Iterator[None]:
        self._reading = True
        try:
            yield
        except BaseException as error:
            self._end(None if isinstance(error, StopIteration | StopAsyncIteration) else error)
            raise
        finally:
            self._reading = False

    def heard(self, chunk: bytes) -> bytes:
        self._body.feed(chunk)
        return chunk

    def _closing(self) -> None:
        # A response closes itself during a read, before its last bytes or its error come out.
        if not self._reading:
            self._end(Unfinished(_LEFT))

    def _end(self, error: BaseException | None) -> None:
        self._body.end(error)
        if self._dropped.detach():
            for name in _HOOKED:
                vars(self._response).pop(name, None)
            vars(self._response).update(self._shadowed)


class _AsyncChunks(AsyncGenerator[bytes, None]):
    """Not a real generator: an event loop closes those itself, and would race with us to close the one inside."""

    def __init__(self, tap: _Tap, chunks: AsyncGenerator[bytes, None]) -> None:
        self._tap, self._chunks = tap, chunks

    async def asend(self, value: None) -> bytes:
        with self._tap.reading():
            return self._tap.heard(await anext(self._chunks))

    async def athrow(self, *error: Any) -> bytes:
        return await self._chunks.athrow(*error)

    async def aclose(self) -> None:
        await self._chunks.aclose()
