"""Reports on a store, as text and as pages.

PYTEST_DONT_REWRITE
"""
