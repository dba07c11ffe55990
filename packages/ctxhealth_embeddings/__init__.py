"""A local embedding model, which sharpens relevance ranking.

PYTEST_DONT_REWRITE
"""

from ctxhealth_embeddings.local import LocalEmbedder

__all__ = ["LocalEmbedder"]
