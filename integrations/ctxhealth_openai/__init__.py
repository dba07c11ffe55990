"""ctxhealth for the OpenAI client.

PYTEST_DONT_REWRITE
"""
