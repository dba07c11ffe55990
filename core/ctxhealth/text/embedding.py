"""One way to call whatever embedding model the user gives."""

from __future__ import annotations

import functools
import hashlib
import inspect
import math
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ctxhealth.model.errors import InputError
from ctxhealth.model.recent import Recent
from ctxhealth.plugins.faults import note_fault

DEFAULT_API_MODEL = "text-embedding-3-small"
# Small models read no further, and the start of a text says what it is about.
MAX_CHARACTERS = 2_000
# The most that self-hosted embedding servers commonly take in one request.
BATCH_SIZE = 32
# 120 MB at 1,536 dimensions.
REMEMBERED_TEXTS = 20_000
# An SDK's own default is ten minutes, for which an agent would stand still.
TIMEOUT_SECONDS = 20.0
# After a failure the model is left alone for this long, so that an outage does not delay every call.
REST_SECONDS = 60.0

Vector = Sequence[float]
_Batch = Callable[[list[str]], Any]


class Embedder:
    """Embeds in batches, remembers what it has embedded, and never raises. Threads may share one."""

    def __init__(self, batch: _Batch) -> None:
        self._batch = batch
        self._known: Recent[bytes, Vector] = Recent(REMEMBERED_TEXTS)
        self._dimensions = 0
        self._resting_until = -math.inf

    def __call__(self, texts: Sequence[str]) -> list[Vector] | None:
        """A vector of length 1 for each text, or an empty one for a blank text. None if the model fails."""
        heads = [text.strip()[:MAX_CHARACTERS].encode("utf-8", "replace").decode() for text in texts]
        vectors = {head: self._known.get(_key(head)) if head else () for head in heads}
        new = [head for head, vector in vectors.items() if vector is None]
        if new and time.monotonic() < self._resting_until:
            return None
        try:
            for start in range(0, len(new), BATCH_SIZE):
                batch = new[start : start + BATCH_SIZE]
                for head, vector in zip(batch, self._embed(batch), strict=True):
                    vectors[head] = vector
                    self._known.put(_key(head), vector)
        except Exception as error:
            self._resting_until = time.monotonic() + REST_SECONDS
            # A provider's error may quote the text or the key.
            cause = error.cause if isinstance(error, InputError) else type(error).__name__
            note_fault("the embedder failed, so relevance is judged by words alone", cause)
            return None
        return [vectors[head] or () for head in heads]

    def _embed(self, texts: list[str]) -> list[Vector]:
        rows = self._batch(list(texts))
        rows = rows.tolist() if hasattr(rows, "tolist") else list(rows)
        if len(rows) != len(texts):
            raise InputError(f"it returned {len(rows)} vectors for {len(texts)} texts")
        self._dimensions = self._dimensions or len(rows[0])
        if not self._dimensions or any(len(row) != self._dimensions for row in rows):
            raise InputError("its vectors are empty or differ in length")
        return [_unit(row) for row in rows]


def as_embedder(given: object) -> Embedder | None:
    """From a function of a list of texts, LangChain embeddings, an OpenAI-compatible client, or (client, model).

    Keep the result, and pass it to each `Ranker`: it holds the vectors of the texts seen so far.
    """
    if given is None or isinstance(given, Embedder):
        return given
    client, model = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
    if isinstance(client, type):
        raise InputError(f"expected an instance, got the class {client.__name__}", "embedder")
    if hasattr(client, "__aenter__") or inspect.iscoroutinefunction(client):
        raise InputError("expected a synchronous client or function, got an asynchronous one", "embedder")
    if callable(getattr(getattr(client, "embeddings", None), "create", None)) and isinstance(model, str | None):
        return Embedder(functools.partial(_ask, client, model or DEFAULT_API_MODEL))
    if callable(batch := getattr(given, "embed_documents", given)):
        return Embedder(batch)
    kinds = "a LocalEmbedder, a function of a list of texts, an OpenAI-compatible client or (client, model)"
    raise InputError(f"expected {kinds}, got {type(given).__name__}", "embedder")


def cosines(many: Iterable[Vector], few: Iterable[Vector]) -> Iterator[list[float]]:
    """For each of `many`, its cosine with each of `few`. They come from an `Embedder`; an empty one gives 0."""
    others = [tuple(each) for each in few]
    for vector in map(tuple, many):
        # For vectors of length 1 the distance gives the cosine, and `math.dist` needs no NumPy to be quick.
        yield [1 - math.dist(vector, other) ** 2 / 2 if vector and other else 0.0 for other in others]


def _ask(client: Any, model: str, texts: list[str]) -> list[Vector]:
    own = getattr(client, "timeout", None)
    # Only a client that has a timeout is known to take one.
    limit = {"timeout": own if isinstance(own, int | float) else TIMEOUT_SECONDS} if hasattr(client, "timeout") else {}
    # The SDK's default is base64, which some compatible servers refuse.
    answer = client.embeddings.create(model=model, input=texts, encoding_format="float", **limit)
    return [each.embedding for each in sorted(answer.data, key=lambda each: each.index or 0)]


def _unit(row: Vector) -> Vector:
    length = math.hypot(*row)
    if not math.isfinite(length):
        raise InputError("it returned a number that is not finite")
    return array("f", [value / length for value in row]) if length else ()


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
