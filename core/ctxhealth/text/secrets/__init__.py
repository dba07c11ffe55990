"""Finding credentials in text."""
