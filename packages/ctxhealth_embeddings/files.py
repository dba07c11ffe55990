"""Finding a model's files, in a folder or on the Hugging Face hub."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ctxhealth.model.errors import InputError

# Where the usual exporters put it, in order of preference.
GRAPHS = ("onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def model_folder(model: str | os.PathLike[str], revision: str | None) -> Path:
    """A folder that exists is used as it is. A hub's model is downloaded once, and then read from the hub's cache."""
    if not isinstance(model, str | os.PathLike) or not os.fspath(model):
        raise InputError(f"expected a hub name or a folder, got {model!r}", "model")
    folder = Path(model).expanduser()
    if folder.is_dir():
        return folder
    if not isinstance(model, str) or not _HUB_NAME.fullmatch(model):
        raise InputError("no such folder, and not a hub name of the form owner/model", os.fspath(model))
    return _cached(model, revision) or _downloaded(model, revision)


def first_of(folder: Path, *names: str) -> Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"holds no {' or '.join(names)}", str(folder))


def _cached(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(name, TOKENIZER, revision=revision)
    if isinstance(tokenizer, str) and any((Path(tokenizer).parent / graph).is_file() for graph in GRAPHS):
        return Path(tokenizer).parent
    return None


def _downloaded(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    # A graph over 2 GB keeps its weights beside it.
    wanted = [TOKENIZER, POOLING, *(graph + suffix for graph in GRAPHS for suffix in ("", "_data"))]
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
    except Exception as error:
        cause = f"no such folder, and the hub did not provide it ({type(error).__name__})"
        raise InputError(cause, name) from error
