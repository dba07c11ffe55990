"""ctxhealth for LangGraph."""
