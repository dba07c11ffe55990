"""ctxhealth for PydanticAI."""
