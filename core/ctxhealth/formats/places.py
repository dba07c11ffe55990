"""Errors that say where in a message they are."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ctxhealth.model.errors import InputError

T = TypeVar("T")


def expected(wanted: str, found: object, place: str = "") -> InputError:
    if found is None:
        shown = "nothing"
    elif isinstance(found, str | int | float):
        shown = reprlib.repr(found)
    else:
        shown = "an object" if isinstance(found, dict) else f"a {type(found).__name__}"
    return InputError(f"expected {wanted}, found {shown}", place)


def at(place: str, read: Callable[[Any], T], value: object) -> T:
    """`read(value)`, with `place` put in front of the place of any error."""
    try:
        return read(value)
    except InputError as error:
        raise _under(place, error) from None


def each(place: str, read: Callable[[Any], T], values: Iterable[object], start: int = 0) -> list[T]:
    """`at` for every element of a list."""
    done: list[T] = []
    try:
        for value in values:
            done.append(read(value))
    except InputError as error:
        raise _under(f"{place}[{start + len(done)}]", error) from None
    return done


def _under(place: str, error: InputError) -> InputError:
    return InputError(error.cause, place + ("." if error.place[:1] not in ("", "[") else "") + error.place)
