"""Sparse autoencoders in the grid: our own, and those that other tools trained."""
