"""Fitting dictionaries to a layer, and storing them with their codes."""
