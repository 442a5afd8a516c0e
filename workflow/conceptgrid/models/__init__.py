"""Hugging Face models: finding, loading, running and fine-tuning them."""
