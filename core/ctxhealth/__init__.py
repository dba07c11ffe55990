"""Keeps AI agents' context healthy."""
