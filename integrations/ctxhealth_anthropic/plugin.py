"""Registers the adapter, without importing the Anthropic client."""
