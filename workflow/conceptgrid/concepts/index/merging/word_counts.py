"""How often, and how strongly, each word type occurs in each unit of a whole index."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from conceptgrid.concepts.index.merging import spill
from conceptgrid.concepts.index.stored_shard import Entries

_PAIR = np.dtype([("type", np.int32), ("count", np.int32), ("strength", np.float64)])


class UnitWords(NamedTuple):
    """The word types of one unit. Each array is (types,), and `types` ascends."""

    unit: int
    types: np.ndarray
    counts: np.ndarray
    strengths: np.ndarray


def sum_by_label(entries: Entries, values: np.ndarray, labels: np.ndarray) -> sparse.csr_array:
    """Sum the (entries,) `values` by their unit and by their row's label, in linear time.

    `labels` is (rows,), from 0. The result is (units, labels), from the entries' first unit on.
    """
    units = np.arange(entries.unit[0], entries.unit[-1] + 2, dtype=entries.unit.dtype)
    bounds = np.searchsorted(entries.unit, units).astype(np.int32)
    shape = (len(units) - 1, int(labels.max()) + 1)
    repeated = sparse.csr_array((values, labels[entries.row], bounds), shape)
    # A product adds up the repeated columns without sorting them.
    return repeated @ sparse.eye_array(shape[1], dtype=values.dtype, format="csr")


class WordCounts:
    """Sums the entries of shards by unit and word type. Only some of the sums are held at a time.

    Within a matrix, a sum is a complex number: the real part is the strength, and the imaginary
    part the count. So both are added up in one pass.
    """

    def __init__(self, folder: Path, n_units: int, n_types: int) -> None:
        self._spill, self._n_types = spill.UnitSpill(folder, n_units, _PAIR), n_types

    def add(self, entries: Entries, types: np.ndarray, numbers: np.ndarray) -> None:
        """Count some entries of a shard, of which there must be at least one.

        `types` (rows,) has the shard's own number of each row's type, and `numbers` translates
        those into the numbers of the whole index.
        """
        sums = sum_by_label(entries, entries.strength + np.complex128(1j), types).tocoo()
        pairs = np.empty(sums.nnz, _PAIR)
        pairs["type"], pairs["strength"] = numbers[sums.col], sums.data.real
        pairs["count"] = sums.data.imag
        self._spill.add(sums.row + entries.unit[0], pairs)

    def by_unit(self) -> Iterator[UnitWords]:
        """Yield the words of each unit that is active anywhere, in ascending order."""
        for units in self._spill.ranges():
            sums = self._summed(units)
            counts, strengths = sums.data.imag.astype(np.int64), sums.data.real.copy()
            for row in np.flatnonzero(np.diff(sums.indptr)).tolist():
                own = slice(sums.indptr[row], sums.indptr[row + 1])
                yield UnitWords(units[row], sums.indices[own], counts[own], strengths[own])

    def _summed(self, units: range) -> sparse.csr_array:
        """Return the (units, types) sums. A unit that is active everywhere is added up in steps."""
        total = sparse.csr_array((len(units), self._n_types), dtype=np.complex128)
        for owners, pairs in _joined(self._spill.parts(units)):
            values = pairs["strength"] + 1j * pairs["count"]
            places = (owners - units.start, pairs["type"].copy())
            total += sparse.csr_array((values, places), total.shape)
        return total


def _joined(
    parts: Iterator[tuple[np.ndarray, np.ndarray]],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Join small parts, up to about as many records as may be held."""
    owners, pairs, held = [], [], 0
    for part in parts:
        owners.append(part[0])
        pairs.append(part[1])
        if (held := held + len(part[0])) >= spill.RECORDS_AT_ONCE:
            yield np.concatenate(owners), np.concatenate(pairs)
            owners, pairs, held = [], [], 0
    if held:
        yield np.concatenate(owners), np.concatenate(pairs)
