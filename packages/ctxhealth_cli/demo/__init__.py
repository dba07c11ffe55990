"""`ctxhealth demo`: a real LangChain agent with a scripted model."""
