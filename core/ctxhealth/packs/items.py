"""What goes into a pack."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.ranked import Ranked

CachePolicy = Literal["stable", "dynamic", "ephemeral"]
Shortening = Literal["never", "compress", "truncate"]

_IMAGE_START = re.compile(rb"(?s)(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF....WEBP)")


class Trust(Ranked):
    """How far an item's source may be believed."""

    UNTRUSTED = "untrusted"
    UNKNOWN = "unknown"
    INTERNAL = "internal"
    VERIFIED = "verified"


class Sensitivity(Ranked):
    PUBLIC = "public"
    INTERNAL = "internal"
    CONFIDENTIAL = "confidential"
    SECRET = "secret"


@dataclass(frozen=True, slots=True, kw_only=True)
class Attachment:
    """An image, by its address or as a `data:` URL, or structured `data`, which is sent as JSON."""

    kind: Literal["image", "data"]
    name: str = ""
    url: str | None = field(default=None, repr=False)
    data: Any = field(default=None, repr=False, hash=False)

    @classmethod
    def image(cls, source: str | os.PathLike[str] | bytes, *, name: str = "") -> Attachment:
        """From an address, a `data:` URL, or the path or bytes of a PNG, JPEG, GIF or WebP file, which is read now."""
        if isinstance(source, str) and source.startswith(("http://", "https://", "data:")):
            return cls(kind="image", name=name, url=source)
        try:
            content = source if isinstance(source, bytes) else Path(source).read_bytes()
        except (OSError, TypeError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "expected an address, a path or bytes"
            raise InputError(f"cannot be read: {cause}", "image") from None
        if not (found := _IMAGE_START.match(content)):
            raise InputError("expected a PNG, JPEG, GIF or WebP file", "image")
        url = f"data:image/{found.lastgroup};base64,{base64.b64encode(content).decode()}"
        return cls(kind="image", name=name, url=url)


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """Text with attachments, or else a history in `messages`.

    `priority` runs from 0 to 100, and `relevance` and `freshness` from 0 to 1; None leaves them to the compiler.
    `transformations` says in order what has been done to the content since it was added or loaded.
    """

    name: str
    content: str = field(default="", repr=False)
    attachments: tuple[Attachment, ...] = ()
    messages: tuple[Message, ...] = field(default=(), repr=False)
    kind: str = "document"
    priority: float = 50
    required: bool = False
    relevance: float | None = None
    freshness: float | None = None
    cache_policy: CachePolicy = "dynamic"
    shorten: Shortening = "never"
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    source: str | None = None
    trust_level: Trust = Trust.UNKNOWN
    owner: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    transformations: tuple[str, ...] = ()
