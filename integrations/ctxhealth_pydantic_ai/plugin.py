"""Registers the adapter, without importing PydanticAI."""
