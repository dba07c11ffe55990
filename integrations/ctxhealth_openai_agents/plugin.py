"""Registers the adapter, without importing the OpenAI Agents SDK."""
