"""A local embedding model, which sharpens relevance ranking."""
