"""Handing decisions and constraints to the next session, and accounting for what was lost."""
