"""ctxhealth for the Anthropic client."""
