"""ctxhealth for the OpenAI Agents SDK."""
