"""Look inside language models."""
