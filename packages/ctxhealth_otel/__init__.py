"""Exporting steps and findings through OpenTelemetry.

PYTEST_DONT_REWRITE
"""
