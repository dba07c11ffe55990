"""Sessions: analysing their steps, scoring them, and reading them back."""
