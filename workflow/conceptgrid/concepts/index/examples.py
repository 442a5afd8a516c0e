"""Chooses a few members of each unit across the range of their strengths.

Choosing again among the examples of several shards gives examples of them all.
"""

import numpy as np

STRONGEST, BANDS = 4, 8


def choose_examples(units: np.ndarray, typicality: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return the ascending numbers of the chosen entries. `units` (entries,) must ascend.

    They are each unit's most typical few, its least typical, and one at random from each of some
    equally wide bands between those.
    """
    if not len(units):
        return np.zeros(0, np.int64)
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    owners = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(units)))
    highest = np.maximum.reduceat(typicality, starts)
    lowest = np.minimum.reduceat(typicality, starts)
    shares = (typicality - lowest[owners]) / (highest - lowest).clip(1e-30)[owners]
    bands = owners * BANDS + (shares * BANDS).astype(np.int64).clip(0, BANDS - 1)
    draws = np.random.default_rng(seed).random(len(units), np.float32)
    best = np.zeros(len(starts) * BANDS, np.float32)
    np.maximum.at(best, bands, draws)
    chosen = [_firsts(draws == best[bands], bands), _firsts(typicality == lowest[owners], owners)]
    left = typicality.astype(np.float32)
    for _ in range(STRONGEST):
        chosen.append(_firsts(left == np.maximum.reduceat(left, starts)[owners], owners))
        left[chosen[-1]] = -np.inf
    return np.unique(np.concatenate(chosen))


def _firsts(marked: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the first marked entry of each group."""
    entries = np.flatnonzero(marked)
    return entries[np.unique(groups[entries], return_index=True)[1]]
