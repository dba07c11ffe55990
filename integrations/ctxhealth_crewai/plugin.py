"""Registers the adapter, without importing CrewAI."""
