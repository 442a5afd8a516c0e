"""Which members the concepts of two dictionaries share, and which concepts sources share."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from conceptgrid.cluster.codes import Codes
from conceptgrid.concepts.alignment.overlap import by_concept, members_by_tag

MATCH = 0.5
"""Two concepts match when they share at least this part of the rows that either has."""
SOURCE_SHARE = 0.6
"""Each source must give a shared concept at least this much of an equal part."""
_PAIRS_AT_ONCE = 4_000_000


def member_overlap(first: Codes, second: Codes) -> dict[str, float]:
    """Compare two dictionaries' codes of the same rows by their concepts' members.

    `jaccard` is a concept's overlap with its best partner, averaged over the concepts of both
    sides, and `matched` is the share of those concepts that have a match.

    Members count by their strengths, or any two units that are active in most rows would match.
    The overlap is Tanimoto's a.b / (a.a + b.b - a.b), which for clusters is the Jaccard index.
    """
    ones, others = _relative_strengths(first), _relative_strengths(second)
    if not (ones.shape[0] and others.shape[0]):
        return {"jaccard": 0.0, "matched": 0.0}
    sizes, other_sizes = ones.sum(axis=1), others.sum(axis=1)
    best, other_best = np.zeros(len(sizes)), np.zeros(len(other_sizes))
    by_row = others.T.tocsr()
    # Only concepts that share a row make a pair, so the parts are cut by a bound on those.
    pairs = ((ones > 0) @ np.diff(by_row.indptr).astype(np.int64)).clip(max=len(other_sizes))
    starts = np.flatnonzero(np.diff(np.cumsum(pairs) // _PAIRS_AT_ONCE, prepend=-1))
    for start, stop in pairwise([*starts.tolist(), len(sizes)]):
        shared = (ones[start:stop] @ by_row).tocoo()
        own = start + shared.row
        jaccards = shared.data / (sizes[own] + other_sizes[shared.col] - shared.data)
        np.maximum.at(best, own, jaccards)
        np.maximum.at(other_best, shared.col, jaccards)
    both = np.concatenate([best, other_best])
    return {"jaccard": float(both.mean()), "matched": float(np.mean(both >= MATCH))}


def shared_concepts(codes: Codes, sources: np.ndarray, count: int) -> np.ndarray:
    """Return the (concepts,) mask of those in which each of `count` sources has its part.

    `sources` (rows,) numbers each row's source. The sources are weighted to equal size.
    """
    members = members_by_tag(by_concept(codes)[1], sources, count).toarray()
    return evenly_shared(members, np.bincount(sources, minlength=count))


def evenly_shared(members: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the same from the numbers of (concepts, sources) members and (sources,) rows."""
    parts = members / rows.clip(1)
    return parts.min(axis=1) >= (SOURCE_SHARE / len(rows) - 1e-9) * parts.sum(axis=1)


def _relative_strengths(codes: Codes) -> sparse.csr_array:
    """Return the (concepts, rows) strengths, scaled so that a concept's sum equals that of squares.

    Two methods have unrelated scales. In this one, members that are all equally strong have 1.
    """
    strengths = by_concept(codes)[1]
    scales = strengths.sum(axis=1) / strengths.power(2).sum(axis=1)
    return sparse.csr_array(sparse.diags_array(scales) @ strengths)
