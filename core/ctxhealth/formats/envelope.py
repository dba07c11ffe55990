"""Takes a request body, a record or a bare list apart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeGuard

from ctxhealth.formats.places import expected
from ctxhealth.formats.plain import fields_of
from ctxhealth.model.errors import InputError

# What the providers' SDKs pass for an argument that was left out.
_LEFT_OUT = ("NotGiven", "Omit")


@dataclass(frozen=True, slots=True)
class Shape:
    """How the messages were handed over. `key` is the body's key for them, and None for a bare list."""

    key: str | None = None
    items: Literal["list", "text", "absent", "models"] = "list"
    tools_key: str = "tools"


def unwrap(data: object) -> tuple[list[Any], dict[str, Any], Shape]:
    """The items, the body's other keys and the shape. Both containers are new; what they hold is not copied."""
    if _is_list(data):
        return list(data), {}, Shape()
    rest = {str(key): value for key, value in fields_of(data).items() if type(value).__name__ not in _LEFT_OUT}
    if not rest and not isinstance(data, Mapping):
        raise expected("a list of messages or a request body", data)
    tools_key = "functions" if "functions" in rest and "tools" not in rest else "tools"
    key = next((key for key in ("messages", "input") if key in rest), None)
    if key is None:
        if "previous_response_id" in rest or ("model" in rest and rest.keys() & {"instructions", "conversation"}):
            return [], rest, Shape("input", "absent", tools_key)
        hint = "; put a single message in a list" if "role" in rest else ""
        raise InputError(f"the object has neither `messages` nor `input`{hint}")
    items = rest.pop(key)
    if key == "input" and isinstance(items, str):
        return [{"role": "user", "content": items}], rest, Shape(key, "text", tools_key)
    if not _is_list(items):
        raise expected("a list of messages", items, key)
    return list(items), rest, Shape(key, "list", tools_key)


def held_by_server(rest: Mapping[str, Any]) -> bool:
    """Whether the body continues a history that the provider keeps. A request that starts a thread is whole."""
    thread = rest.get("thread")
    continues = thread and fields_of(thread).get("type") != "create"
    return bool(continues or rest.get("previous_response_id") or rest.get("conversation"))


def _is_list(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray)
