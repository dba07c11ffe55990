"""Part of ctxhealth.

PYTEST_DONT_REWRITE
"""
