"""Registers the adapter, without importing the OpenAI client."""
