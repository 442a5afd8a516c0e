"""How much work K-Means does at each effort. Planning imports this, so it imports no torch."""

from typing import NamedTuple

SHORTLIST_SWEEPS = 3  # how long a shortlist lasts in the sketch; twice that in full width
MANY_CLUSTERS = 2048  # Above this, the fit compares a row only with the centres around it.
MANY_PAIRS = 2**32  # of a row and a centre. Above this, exact labels take most of the time.
LEAST_SAMPLE, AMPLE_SAMPLE = 2**14, 2**18


class Effort(NamedTuple):
    """How much work K-Means does at one level of its `effort` setting."""

    components: int
    """The width of the sketch."""
    cells: float
    """How many cells there are for each cluster. Ward merges them into the first partition."""
    sketch_sweeps: int
    full_sweeps: int
    reach: int
    """How far a row looks among many centres. `NearbyCentres` gives the unit."""
    sample: int | None = None
    """If given, it looks at only this many rows for each cluster, and seeds roughly."""

    def reach_among(self, k: int) -> int | None:
        """Give the reach with `k` clusters, or None if a row is compared with them all."""
        return self.reach if k > MANY_CLUSTERS else None

    def fitted_rows(self, rows: int, k: int) -> int:
        """Say to how many rows the centres are fitted. A large sample is up to 3 times thinner."""
        if not self.sample:
            return rows
        wanted = max(LEAST_SAMPLE, min(self.sample * k, AMPLE_SAMPLE), self.sample * k // 3)
        return min(rows, wanted)

    def labels_exactly(self, rows: int, k: int) -> bool:
        """Say whether each row is compared with all the centres in the end."""
        return not self.sample or k <= MANY_CLUSTERS or rows * k <= MANY_PAIRS


EFFORTS = {
    0: Effort(128, 2, 1, 1, reach=4, sample=48),
    1: Effort(64, 1.5, 2, 1, reach=8),
    2: Effort(128, 2, 3, 2, reach=8),
    3: Effort(192, 4, 3, 3, reach=12),
    4: Effort(256, 8, 6, 10, reach=16),
    5: Effort(384, 16, 9, 30, reach=24),
}
