"""Packs that are declared in files, and the evals that check them."""
