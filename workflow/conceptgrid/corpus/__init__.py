"""Readers, named data sets, splits and selection."""
