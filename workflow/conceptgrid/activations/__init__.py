"""Stores of a model's states: for words, for pieces of texts, and for windows."""
