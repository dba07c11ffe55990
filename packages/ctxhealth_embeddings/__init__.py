"""A local embedding model, which sharpens relevance ranking."""

from ctxhealth_embeddings.local import LocalEmbedder

__all__ = ["LocalEmbedder"]
