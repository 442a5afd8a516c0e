"""Data sets of the Hugging Face hub: their pinned listings, and as many files as a study needs."""
