"""Splits running text into sentences and words."""
