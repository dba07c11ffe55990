"""Registers the adapter, without importing LangGraph."""
