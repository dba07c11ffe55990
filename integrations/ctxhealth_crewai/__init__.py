"""ctxhealth for CrewAI."""
