"""A store that several machines share.

PYTEST_DONT_REWRITE
"""
