"""Deciding what a model may know before the call, and proving it afterwards."""
