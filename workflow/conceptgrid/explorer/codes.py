"""The sparse codes of the fitted rows, in files that each hold a few concepts."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from conceptgrid.explorer.site import Site, pack

ENTRIES_PER_FILE = 100_000
# A strength is rounded up to one of this many shares of its unit's peak, which keeps files small.
LEVELS = 20


def is_graded(codes: sparse.csr_array) -> bool:
    """Whether the codes say more than each row's strongest unit does."""
    return bool((np.diff(codes.indptr) > 1).any() or (codes.data != codes.data[:1]).any())


def add_codes(site: Site, name: str, codes: sparse.csr_array, rows: np.ndarray) -> None:
    """Write each unit's rows, with their strengths as shares of its peak among them.

    `codes` are (n, units), and `rows` (n,) are their ascending rows in the page's table.
    """
    by_unit = codes.T.tocsr()
    by_unit.eliminate_zeros()
    by_unit.sort_indices()
    peaks = by_unit.max(axis=1).toarray().ravel()
    entries = np.arange(ENTRIES_PER_FILE, by_unit.nnz, ENTRIES_PER_FILE)
    bounds = np.unique([0, *np.searchsorted(by_unit.indptr, entries), len(peaks)]).tolist()
    for number, (first, stop) in enumerate(pairwise(bounds)):
        units = by_unit[first:stop]
        shares = units.data / np.repeat(peaks[first:stop], np.diff(units.indptr))
        columns = {
            "bounds": units.indptr,
            # The steps between rows are small numbers, which compress well.
            "steps": np.diff(rows[units.indices], prepend=0),
            "values": np.ceil(LEVELS * shares).clip(1),
        }
        site.add(f"{name}-{number}", {key: pack(column) for key, column in columns.items()})
    site.add(name, {"name": name, "levels": LEVELS, "firsts": bounds[:-1]})
