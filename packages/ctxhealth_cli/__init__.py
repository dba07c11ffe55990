"""The command line.

PYTEST_DONT_REWRITE
"""
