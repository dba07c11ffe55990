"""A graph's values as trees of pieces, so that checkpoints share the messages that they have in common.

The graph's own serializer writes every byte. A piece's kind is a form, a space, and the serializer's name for the data:

    whole     the data is the value
    list      no data; the children are the items, or `run`s of them
    tuple     the data is an empty tuple, which a serializer may read as a list; the children are the items
    dict      the data is the keys; the children are the values
    .content  the data is a message with that attribute left blank; the child is the attribute
    .arg      the same for a `Send`
    snapshot  no data; the child is a delta channel's value

These spellings are stored for ever. A new one needs a new format number in each store.
"""

from __future__ import annotations

import copy
import operator
from typing import Any, NamedTuple

import ormsgpack
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.types import Send

from ctxhealth.model.checkpoints import Piece, piece
from ctxhealth.model.errors import StoreError
from ctxhealth.model.memo import Memo

# A subclass may keep state that its fields do not show, so it is always serialized whole.
_MESSAGES = frozenset({AIMessage, AIMessageChunk, HumanMessage, SystemMessage, ToolMessage})
_WRAPPERS = frozenset({Send, _DeltaSnapshot})
_FIELDS_SET = "__pydantic_fields_set__"
_extra_fields = operator.attrgetter("__pydantic_extra__")
_NUMBERS = frozenset({int, float, bool})
# A piece costs about 150 bytes, so shorter text is cheaper to repeat.
_LONG_TEXT = 256
# Appending to a list rewrites one run of at most this many keys at each level.
_RUN = 16
# Enough to reach the messages in a state that a `Send` carries. It also ends the search in a circular value.
_MAX_DEPTH = 6
# The messages of a few dozen long threads.
_REMEMBERED_BYTES = 32_000_000
# With these, packing refuses every type that it would not tell from another.
_PLAIN_DATA_ONLY = (
    ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_PASSTHROUGH_UUID
)


class _Mould(NamedTuple):
    """A message that the serializer has built once. A copy takes a fraction of the time of validating it again."""

    kind: Any
    state: bytes
    fields_set: frozenset[str]

    def cast(self) -> Any:
        message = self.kind.__new__(self.kind)
        state = ormsgpack.unpackb(self.state)
        state[_FIELDS_SET] = set(self.fields_set)
        message.__setstate__(state)
        return message


class Codec:
    def __init__(self, serde: SerializerProtocol) -> None:
        self.serde = serde
        self._written: Memo[tuple[object, bytes], Piece] = Memo(_REMEMBERED_BYTES)
        self._read: Memo[str, _Mould] = Memo(_REMEMBERED_BYTES)

    def encode(self, value: Any, depth: int = 0) -> Piece:
        kind = type(value)
        if kind in _MESSAGES:
            # Messages are changed in place, so they are recognised by all of their fields and never by identity.
            return self._remembered(value, (vars(value), value.__pydantic_extra__), depth)
        if kind is str or (kind is dict and "content" in value):
            return self._remembered(value, (value,), depth)
        return self._split(value, depth)

    def decode(self, stored: Piece) -> Any:
        """Gives new objects each time, since the graph may change them."""
        if mould := self._read.get(stored.key):
            return mould.cast()
        value = self._assemble(stored)
        if type(value) in _MESSAGES:
            state = value.__getstate__()
            fields_set = frozenset(state.pop(_FIELDS_SET))
            if (packed := _packed(state)) and repr(ormsgpack.unpackb(packed)) == repr(state):
                self._read.put(stored.key, _Mould(type(value), packed, fields_set), len(packed))
        return value

    def _assemble(self, stored: Piece) -> Any:
        form, _, name = stored.kind.partition(" ")
        if form == "list":
            return self._items(stored)
        if form == "snapshot":
            return _DeltaSnapshot(self.decode(stored.children[0]))
        shell = self.serde.loads_typed((name, stored.data))
        if form == "whole":
            return shell
        children = [self.decode(child) for child in stored.children]
        if form == "tuple":
            return type(shell)(children)
        if form == "dict":
            return dict(zip(shell, children, strict=True))
        if form == ".content":
            # A serializer gives the fields of a class that it is not allowed to build.
            (shell if isinstance(shell, dict) else vars(shell))["content"] = children[0]
        elif form == ".arg":
            shell.arg = children[0]
        else:
            raise StoreError(f"a checkpoint holds a value of the unknown form {form!r}; upgrade ctxhealth")
        return shell

    def _remembered(self, value: Any, fields: tuple[object, ...], depth: int) -> Piece:
        if (packed := _packed([*fields])) is None:
            return self._split(value, depth)
        key = type(value), packed
        if (known := self._written.get(key)) is None:
            known = self._split(value, depth)
            self._written.put(key, known, 2 * len(key[1]))
        return known

    def _split(self, value: Any, depth: int) -> Piece:
        kind, below = type(value), depth + 1
        if kind in _MESSAGES:
            # A message gets its id after the write that brings it, and its text should not be kept twice for that.
            if _is_shareable(value.content, depth):
                return self._shell(".content", value.model_copy(update={"content": ""}), [value.content], below)
        elif _is_shareable(value, depth):
            if kind is list:
                return self._list(value, below)
            if kind is tuple:
                return self._shell("tuple", (), value, below)
            if kind is dict and all(type(key) is str for key in value):
                return self._shell("dict", list(value), list(value.values()), below)
            if kind is _DeltaSnapshot:
                return piece("snapshot", b"", [self.encode(value.value, below)])
            if kind is Send:
                blank = copy.copy(value)
                blank.arg = None
                return self._shell(".arg", blank, [value.arg], below)
        return self._shell("whole", value, (), below)

    def _list(self, items: list[Any], depth: int) -> Piece:
        if len(items) <= _RUN:
            return piece("list", b"", [self.encode(item, depth) for item in items])
        level = [self._run(items[at : at + _RUN], depth) for at in range(0, len(items), _RUN)]
        while len(level) > _RUN:
            level = [piece("run", b"", level[at : at + _RUN]) for at in range(0, len(level), _RUN)]
        return piece("list", b"", level)

    def _run(self, items: list[Any], depth: int) -> Piece:
        """A full run of messages is recognised in one go."""
        kinds, packed = tuple(map(type, items)), None
        if len(items) == _RUN and _MESSAGES.issuperset(kinds):
            packed = _packed([*map(vars, items), *map(_extra_fields, items)])
        if packed and (known := self._written.get((kinds, packed))):
            return known
        run = piece("run", b"", [self.encode(item, depth) for item in items])
        if packed:
            self._written.put((kinds, packed), run, 2 * len(packed))
        return run

    def _shell(self, form: str, shell: object, children: Any, depth: int) -> Piece:
        name, data = self.serde.dumps_typed(shell)
        return piece(f"{form} {name}", bytes(data), [self.encode(child, depth) for child in children])

    def _items(self, stored: Piece) -> list[Any]:
        if stored.children[0].kind == "run":
            return [item for run in stored.children for item in self._items(run)]
        return [self.decode(child) for child in stored.children]


def _packed(fields: object) -> bytes | None:
    """None unless they are plain data."""
    try:
        return ormsgpack.packb(fields, option=_PLAIN_DATA_ONLY)
    except TypeError:
        return None


def _is_shareable(value: Any, depth: int) -> bool:
    """Whether a value is, or holds, a message or a long text."""
    kind = type(value)
    if kind is str:
        return len(value) >= _LONG_TEXT
    if depth >= _MAX_DEPTH:
        return False
    if kind in _MESSAGES or kind in _WRAPPERS or (kind is dict and "role" in value):
        return True
    if kind is dict or kind is list or kind is tuple:
        items = value.values() if kind is dict else value
        return not set(map(type, items)) <= _NUMBERS and any(_is_shareable(item, depth + 1) for item in items)
    return hasattr(kind, "pretty_repr")  # Any other class of message. `isinstance` is slow on these.
