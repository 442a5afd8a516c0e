"""Sparse codes: a (rows, units) matrix of the strength of each unit that is active in a row.

Every strength is above 0. Planning imports this module, so it imports SciPy only where needed.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Codes: TypeAlias = "csr_array"

NO_UNIT = -1
"""The concept of a row in which no unit is active."""


class RankedCodes(NamedTuple):
    """Codes, with how typical each row is of each of its units."""

    codes: Codes
    typicality: np.ndarray
    """It lines up with `codes.data`. Within a unit, the most typical rows have the highest."""


def as_codes(given: Any, shape: tuple[int, int] | None = None) -> Codes:
    """Make float32 codes of whatever SciPy's `csr_array` takes. They hold no explicit zero."""
    from scipy import sparse

    codes = sparse.csr_array(given, shape=shape, dtype=np.float32, copy=True)
    codes.sum_duplicates()
    codes.eliminate_zeros()
    return codes


def one_hot(labels: np.ndarray, units: int | None = None) -> Codes:
    """Make the codes of a clustering from its (rows,) labels. A negative label gives no unit."""
    labelled = labels >= 0
    units = int(labels.max(initial=NO_UNIT)) + 1 if units is None else units
    starts = np.concatenate([[0], np.cumsum(labelled)])
    return as_codes((np.ones(starts[-1]), labels[labelled], starts), (len(labels), units))


def stacked(parts: Iterable[Codes], units: int) -> Codes:
    """Put the rows of several matrices of codes under each other. There may be none."""
    from scipy import sparse

    return sparse.vstack([as_codes((0, units)), *parts], "csr")


def rows_of_entries(codes: Codes) -> np.ndarray:
    """Return the (entries,) row of each value in `codes.data`."""
    return np.repeat(np.arange(codes.shape[0]), np.diff(codes.indptr))


def strongest(codes: Codes) -> np.ndarray:
    """Return the (rows,) strongest unit of each row, or NO_UNIT where none is active."""
    return strongest_of(codes)[0]


def strongest_of(codes: Codes, kept: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's strongest unit and its strength. The lowest unit wins a tie.

    Only the values of `codes.data` count that the (entries,) mask `kept` marks. A row that has
    none gets NO_UNIT and 0.
    """
    rows, units, values = rows_of_entries(codes), codes.indices, codes.data
    if kept is not None:
        rows, units, values = rows[kept], units[kept], values[kept]
    best, strength = np.full(codes.shape[0], NO_UNIT), np.zeros(codes.shape[0], np.float32)
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    strength[rows[starts]] = np.maximum.reduceat(values, starts)
    tied = np.where(values == strength[rows], units, codes.shape[1])
    best[rows[starts]] = np.minimum.reduceat(tied, starts)
    return best, strength
