"""ctxhealth for the OpenAI client."""
