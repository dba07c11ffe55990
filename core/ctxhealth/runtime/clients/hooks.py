"""Hooks on a client's base class, or on one client.

Every method of these SDKs ends in the client's `request`, which spans all retries. Within it, `_build_request` is
given the body once the SDK has listed its generators and run its middleware, and `_process_response` is given the
HTTP response before any parser can reject it.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeGuard

from ctxhealth.runtime.clients.calls import Call, Watcher
from ctxhealth.runtime.clients.sdk import Sdk

if TYPE_CHECKING:
    from ctxhealth.runtime.clients.guarded import GuardedCall

Method = Callable[..., Any]
# Which watcher, if any, a hook serves for a client.
Choose = Callable[[Any], Watcher | None]

_WATCHER = "_ctxhealth_watcher"
_call: ContextVar[Call | None] = ContextVar("ctxhealth_client_call", default=None)


def attach(sdk: Sdk, **options: Any) -> Callable[[], None]:
    """Watch every client of an imported SDK. Returns what undoes it."""
    watcher: Watcher | None = Watcher(sdk, options)

    def choose(client: Any) -> Watcher | None:
        return None if _WATCHER in vars(client) else watcher

    # All are looked up before any is set, so that an SDK which lacks one is left as it was.
    patches = [
        (base, name, vars(base).get(name), hook(getattr(base, name), choose))
        for base in _bases(sdk)
        for name, hook in _hooks(base).items()
    ]
    for base, name, _, hooked in patches:
        setattr(base, name, hooked)

    def detach() -> None:
        nonlocal watcher
        watcher = None
        for base, name, original, hooked in patches:
            # Under another library's later patch ours stays, idle, since removing it would remove theirs.
            if vars(base).get(name) is not hooked:
                continue
            if original is None:
                delattr(base, name)
            else:
                setattr(base, name, original)

    return detach


def wrap(sdk: Sdk, client: Any, **options: Any) -> object:
    """Watch one client and its copies. Returns None if it is not this SDK's."""
    if sdk.name not in sys.modules or not issubclass(type(client), _bases(sdk)):
        return None
    if earlier := vars(client).get(_WATCHER):
        if earlier.options == options:
            return client
        # Whoever wrapped it first may still be using it.
        client = client.copy()
        setattr(client, _WATCHER, Watcher(sdk, options))
        return client
    return _watch(client, Watcher(sdk, options))


def _bases(sdk: Sdk) -> tuple[type, ...]:
    module = sys.modules[f"{sdk.name}._base_client"]
    return module.SyncAPIClient, module.AsyncAPIClient


def _hooks(kind: Any) -> dict[str, Callable[[Method, Choose], Method]]:
    request = _async_request if inspect.iscoroutinefunction(kind.post) else _request
    return {"request": request, "_build_request": _build_request, "_process_response": _process_response}


def _watch(client: Any, watcher: Watcher) -> object:
    def reduce(protocol: int) -> object:
        # `copy.copy` would otherwise give a client whose hooks send its requests through this one.
        state = {name: value for name, value in vars(client).items() if name not in hooks}
        return _rebuilt, (type(client), state | shadowed)

    hooks: dict[str, object] = {"__reduce_ex__": reduce}
    for name, hook in (_hooks(type(client)) | {"copy": _copy, "with_options": _copy}).items():
        hooks[name] = functools.partial(hook(_underneath(client, name), lambda each: vars(each)[_WATCHER]), client)
    shadowed = {name: vars(client)[name] for name in hooks if name in vars(client)}
    vars(client).update(hooks | {_WATCHER: watcher})
    return client


def _rebuilt(kind: type, state: dict[str, Any]) -> object:
    client: object = object.__new__(kind)
    vars(client).update(state)
    return _watch(client, state[_WATCHER])


def _underneath(client: Any, name: str) -> Method:
    """The class's method is looked up at each call, since it may be patched or restored later."""
    if own := vars(client).get(name):
        return lambda _, /, *args, **kwargs: own(*args, **kwargs)
    return lambda client, /, *args, **kwargs: getattr(type(client), name)(client, *args, **kwargs)


@contextmanager
def _calling(watcher: Watcher, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Call | None]:
    # Set even when there is nothing to record, so that a request made by middleware is not taken for the outer one.
    call, outer = watcher.call(args[1] if len(args) > 1 else kwargs.get("options")), _call.get()
    _call.set(call)
    try:
        yield call
    except BaseException as error:
        if call:
            call.raised(error)
        raise
    finally:
        # No token: an abandoned coroutine is closed in another context than the one it began in.
        if _call.get() is call:
            _call.set(outer)


def _is_guarded(call: Call | None) -> TypeGuard[GuardedCall]:
    return call is not None and call.is_guarded


def _request(original: Method, choose: Choose) -> Method:
    @functools.wraps(original)
    def request(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (watcher := choose(client)):
            return original(client, *args, **kwargs)
        with _calling(watcher, args, kwargs) as call:
            send = functools.partial(call.send, original) if _is_guarded(call) else original
            result = send(client, *args, **kwargs)
            if call:
                call.returned(result, streamed=bool(kwargs.get("stream")))
            return result

    return request


def _async_request(original: Method, choose: Choose) -> Method:
    @functools.wraps(original)
    async def request(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (watcher := choose(client)):
            return await original(client, *args, **kwargs)
        with _calling(watcher, args, kwargs) as call:
            send = functools.partial(call.asend, original) if _is_guarded(call) else original
            result = await send(client, *args, **kwargs)
            if call:
                call.returned(result, streamed=bool(kwargs.get("stream")))
            return result

    return request


def _build_request(original: Method, choose: Choose) -> Method:
    @functools.wraps(original)
    def build_request(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        built = original(client, *args, **kwargs)
        if (call := _call.get()) and call.watcher is choose(client):
            call.sending(args[0] if args else kwargs.get("options"))
        return built

    return build_request


def _process_response(original: Method, choose: Choose) -> Method:
    # Serves the async client too, whose caller awaits what this returns.
    @functools.wraps(original)
    def process_response(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (call := _call.get()) and call.watcher is choose(client):
            call.answered(kwargs.get("response"), streamed=bool(kwargs.get("stream")))
        return original(client, *args, **kwargs)

    return process_response


def _copy(original: Method, choose: Choose) -> Method:
    def copy(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        made, watcher = original(client, *args, **kwargs), choose(client)
        return _watch(made, watcher) if watcher and _WATCHER not in vars(made) else made

    return copy
