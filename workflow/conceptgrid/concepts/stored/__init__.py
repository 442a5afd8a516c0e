"""What the concepts keep on disk."""
