"""How much of a label a few concepts carry. docs/reference/sparse-probes.md defines the method."""

SIZES = (1, 2, 5, 20)
"""The values of k: how many units a probe reads."""
FEWEST_TEXTS = 5
"""A label with fewer training texts gets no probe."""
MOST_TEXTS = 20_000
"""The units are chosen from all the training texts, and their weights are fitted to this many."""
