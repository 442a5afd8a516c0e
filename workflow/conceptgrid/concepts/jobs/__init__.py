"""The jobs of the concepts."""
