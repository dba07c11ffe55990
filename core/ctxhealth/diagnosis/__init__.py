"""Which earlier step caused a failure, and what would have happened without it."""
