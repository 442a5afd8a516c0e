"""Records of units that wait on disk, so that those of a few units can be merged at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

RECORDS_AT_ONCE = 500_000
_BOUND = np.dtype(np.int64)


class UnitSpill:
    """Takes records in parts, such as one for each shard, and gives them back by their units."""

    def __init__(self, folder: Path, n_units: int, dtype: np.dtype) -> None:
        folder.mkdir(parents=True)
        self._folder, self._dtype = folder, dtype
        self._counts = np.zeros(n_units, np.int64)
        self._spans: list[range] = []

    def add(self, units: np.ndarray, records: np.ndarray) -> None:
        """Store a part. Both are (records,), and `units` must ascend."""
        if not len(units):
            return
        span = range(int(units[0]), int(units[-1]) + 1)
        bounds = np.searchsorted(units, np.arange(span.start, span.stop + 1, dtype=units.dtype))
        self._counts[span.start : span.stop] += np.diff(bounds)
        with (self._folder / str(len(self._spans))).open("wb") as file:
            file.write(bounds.astype(_BOUND).data)
            file.write(records.view(np.uint8).data)
        self._spans.append(span)

    def ranges(self) -> Iterator[range]:
        """Divide the units into ranges that have `RECORDS_AT_ONCE` at most, or else one unit."""
        before, first = np.r_[0, np.cumsum(self._counts)], 0
        while first < len(self._counts):
            fitting = int(np.searchsorted(before, before[first] + RECORDS_AT_ONCE, "right")) - 1
            yield (units := range(first, max(first + 1, fitting)))
            first = units.stop

    def parts(self, units: range) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the units and the records that each part has in this range."""
        for number, span in enumerate(self._spans):
            first, stop = max(units.start, span.start), min(units.stop, span.stop)
            if first >= stop:
                continue
            with (self._folder / str(number)).open("rb") as file:
                file.seek(_BOUND.itemsize * (first - span.start))
                bounds = np.frombuffer(file.read(_BOUND.itemsize * (stop - first + 1)), _BOUND)
                file.seek(_BOUND.itemsize * (len(span) + 1) + self._dtype.itemsize * bounds[0])
                stored = file.read(self._dtype.itemsize * (bounds[-1] - bounds[0]))
            owners = np.repeat(np.arange(first, stop, dtype=np.int32), np.diff(bounds))
            yield owners, np.frombuffer(stored, self._dtype)
