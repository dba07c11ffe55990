"""Auditing a list of tools, and choosing from it."""
