"""How much work K-Means does at each effort. Planning imports this, so it imports no torch."""

from typing import NamedTuple


class Effort(NamedTuple):
    """How much work K-Means does at one level of its `effort` setting."""

    components: int
    """The width of the sketch."""
    cells: float
    """How many cells there are for each cluster. Ward merges them into the first partition."""
    sketch_sweeps: int
    full_sweeps: int
    sample: int | None = None
    """If given, it looks at only this many rows for each cluster, along rough axes."""


EFFORTS = {
    0: Effort(128, 2, 2, 1, sample=48),
    1: Effort(64, 1.5, 2, 1),
    2: Effort(128, 2, 3, 2),
    3: Effort(192, 4, 3, 3),
    4: Effort(256, 8, 6, 10),
    5: Effort(384, 16, 9, 30),
}
SHORTLIST_SWEEPS = 3  # how long a shortlist lasts in the sketch; twice that in full width
LEAST_SAMPLE = 2**14
