"""Changing the states of a model while it runs."""
