"""Distances between many rows, and the compiled loops that speed them up."""
