"""Which stored results are in use, and how the others are deleted."""
