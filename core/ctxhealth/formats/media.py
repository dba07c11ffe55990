"""The ways in which the formats spell images, audio and files. All become a URL, so that they compare equal."""

from __future__ import annotations

from ctxhealth.formats.residue import Json
from ctxhealth.formats.spellings import Spelling
from ctxhealth.model.parts import Media


def inline(url: str | None) -> tuple[str, str] | None:
    """The media type and base64 text of a `data:` URL."""
    if not url or not url.startswith("data:"):
        return None
    media_type, found, data = url[5:].partition(";base64,")
    return (media_type, data) if found else None


def _data_url(media_type: object, data: object) -> str | None:
    return f"data:{media_type or ''};base64,{data}" if isinstance(data, str) else None


def _url(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _flat(name: str, block_type: str, kind: str, key: str, *, last: bool = False) -> Spelling:
    """The URL is the value of `key`. The `last` spelling of a type also takes blocks that hold only a file id."""

    def read(block: Json) -> Media | None:
        url = _url(block.get(key))
        return Media(kind, url) if url is not None or last else None

    def write(part: Media) -> Json:
        return {"type": block_type} if part.url is None else {"type": block_type, key: part.url}

    return Spelling(name, block_type, Media, read, write)


def _nested(block_type: str, kind: str, key: str) -> Spelling:
    def read(block: Json) -> Media | None:
        inner = block.get(block_type)
        return Media(kind, _url(inner.get(key))) if isinstance(inner, dict) else None

    def write(part: Media) -> Json:
        return {"type": block_type, block_type: {} if part.url is None else {key: part.url}}

    return Spelling(block_type, block_type, Media, read, write)


def _read_audio(block: Json) -> Media | None:
    audio = block.get("input_audio")
    if not isinstance(audio, dict):
        return None
    return Media("audio", _data_url(f"audio/{audio.get('format')}", audio.get("data")))


def _write_audio(part: Media) -> Json:
    found = inline(part.url)
    audio = {"data": found[1], "format": found[0].removeprefix("audio/")} if found else {}
    return {"type": "input_audio", "input_audio": audio}


def _sourced(block_type: str, kind: str) -> Spelling:
    def read(block: Json) -> Media | None:
        source = block.get("source")
        if not isinstance(source, dict):
            return None
        if source.get("type") == "base64":
            return Media(kind, _data_url(source.get("media_type"), source.get("data")))
        return Media(kind, _url(source.get("url")))

    def write(part: Media) -> Json:
        if found := inline(part.url):
            return {"type": block_type, "source": {"type": "base64", "media_type": found[0], "data": found[1]}}
        return {"type": block_type, "source": {} if part.url is None else {"type": "url", "url": part.url}}

    return Spelling(f"{block_type}_source", block_type, Media, read, write)


def _encoded(kind: str, key: str, type_key: str) -> Spelling:
    """Bytes and their media type side by side, as LangChain and MCP have them."""

    def read(block: Json) -> Media | None:
        url = _data_url(block.get(type_key), block.get(key))
        return Media(kind, url) if url and type_key in block else None

    def write(part: Media) -> Json:
        found = inline(part.url)
        return {"type": kind, key: found[1], type_key: found[0]} if found else {"type": kind, "url": part.url}

    return Spelling(f"{kind}_{key}_{type_key}", kind, Media, read, write)


def _standard(kind: str) -> tuple[Spelling, ...]:
    return (
        _encoded(kind, "base64", "mime_type"),
        _encoded(kind, "data", "mime_type"),
        _encoded(kind, "data", "mimeType"),
        _flat(f"{kind}_link", kind, kind, "url", last=True),
    )


MEDIA_SPELLINGS = (
    _nested("image_url", "image", "url"),
    _flat("image_url_string", "image_url", "image", "image_url"),
    _nested("file", "file", "file_data"),
    Spelling("input_audio", "input_audio", Media, _read_audio, _write_audio),
    _flat("input_image", "input_image", "image", "image_url", last=True),
    _flat("computer_screenshot", "computer_screenshot", "image", "image_url", last=True),
    _flat("input_file_url", "input_file", "file", "file_url"),
    _flat("input_file", "input_file", "file", "file_data", last=True),
    _sourced("image", "image"),
    _sourced("document", "file"),
    *(spelling for kind in ("image", "audio", "video", "file") for spelling in _standard(kind)),
)
