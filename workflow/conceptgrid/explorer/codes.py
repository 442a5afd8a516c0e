"""Sparse codes for the explorer, in files that each hold a few concepts or a few word types."""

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


def add_codes(
    site: Site, name: str, codes: sparse.csr_array, rows: np.ndarray, types: np.ndarray
) -> np.ndarray:
    """Write each unit's rows and each word type's units. Return the units' peaks, (units,).

    `codes` are (n, units). `rows` (n,) are their ascending rows in the page's table, and `types`
    (n,) the numbers of their spellings.
    """
    by_unit = codes.T.tocsr()
    by_unit.eliminate_zeros()
    peaks = by_unit.max(axis=1).toarray().ravel()
    shares = by_unit.data / np.repeat(peaks, np.diff(by_unit.indptr))
    levels = np.ceil(LEVELS * shares).clip(1).astype(np.int32)
    members = sparse.csr_array(
        (levels, rows[by_unit.indices], by_unit.indptr), shape=(len(peaks), rows[-1] + 1)
    )
    spelled = sparse.csr_array((np.ones(len(rows), np.int32), (types, np.arange(len(rows)))))
    index = {
        "levels": LEVELS,
        "members": _add_matrix(site, f"{name}-members", members),
        "types": _add_matrix(site, f"{name}-types", spelled @ (codes != 0)),
    }
    site.add(name, index)
    return peaks


def _add_matrix(site: Site, name: str, matrix: sparse.csr_array) -> dict[str, object]:
    """Write a matrix of whole numbers in runs of its lines. Return each run's first line."""
    matrix.sort_indices()
    entries = np.arange(ENTRIES_PER_FILE, matrix.nnz, ENTRIES_PER_FILE)
    bounds = np.unique([0, *np.searchsorted(matrix.indptr, entries), matrix.shape[0]]).tolist()
    for number, (first, stop) in enumerate(pairwise(bounds)):
        lines = matrix[first:stop]
        # The steps between indices are small numbers, which compress well.
        steps = np.diff(lines.indices, prepend=0)
        columns = {"bounds": lines.indptr, "steps": steps, "values": lines.data}
        site.add(f"{name}-{number}", {key: pack(column) for key, column in columns.items()})
    return {"name": name, "firsts": bounds[:-1]}
