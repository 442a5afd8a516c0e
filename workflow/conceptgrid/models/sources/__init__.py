"""Where a model's files are and what they say. Nothing here loads torch."""
