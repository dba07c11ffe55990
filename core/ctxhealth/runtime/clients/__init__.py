"""Watching the providers' own clients, whose SDKs are built on one pattern. No SDK is imported here."""
