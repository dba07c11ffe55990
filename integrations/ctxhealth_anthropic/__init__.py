"""ctxhealth for the Anthropic client.

PYTEST_DONT_REWRITE
"""
