"""Runs a model on held-out passages with and without edits, and sums up what changes."""
