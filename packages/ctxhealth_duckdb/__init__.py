"""The default store: a folder with a write-ahead file and a DuckDB history.

PYTEST_DONT_REWRITE
"""
