"""Ablating, steering and erasing concepts on held-out text. See docs/reference/interventions.md."""
