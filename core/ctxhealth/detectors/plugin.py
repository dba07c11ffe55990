"""Registers with ctxhealth."""
