"""The pass of Leaders, and the search for the threshold at which its groups fit a budget."""

import logging
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.budget import FULL_ENOUGH
from conceptgrid.cluster.kernels import distance, sieve
from conceptgrid.cluster.kernels.byte_codes import encoder
from conceptgrid.cluster.rows import Rows
from conceptgrid.progress import Progress

log = logging.getLogger(__name__)

Pass = Callable[[float, int], np.ndarray | None]
"""Given a threshold and the most groups, it returns each row's group, or None if there are more."""

SAMPLED_ROWS = 1024
SIFTED_LEADERS = 2048
USUAL_SLOPE = -4.0  # of log(groups) against log(threshold); it only sizes the first step
NARROWEST = 1e-6  # of the bracket, in log(threshold)
MOST_PASSES = 60


def follow_leaders(rows: Rows, threshold: float, most: int) -> np.ndarray | None:
    """Give each row the group of the first leader within `threshold`, or else a new group."""
    leaders = torch.empty(
        (min(most, len(rows)), rows.width), dtype=torch.float32, device=rows.device
    )
    group, count = np.empty(len(rows), np.int64), 0
    kernel = sieve.choose_kernel(rows.device, rows.width, len(rows) * len(leaders) // 8)
    coded = sieve.Sieve(kernel, len(leaders), rows.width) if kernel else None
    step = SIFTED_LEADERS if coded else distance.tile_rows(rows.device) // 2
    progress = Progress(f"Leaders, threshold {threshold:.4g}", len(rows), "rows")

    def within(free: np.ndarray, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """List the near pairs of a free row of the tile and a leader, in row-major order."""
        if coded:
            i, j = coded.passing(codes[free], part)
            if len(i) <= sieve.MOST_PASSING * len(free) * step:
                inside = distance.exact(x, leaders, free[i], j) <= threshold**2
                return i[inside], j[inside]
        i, j = distance.within(x[torch.from_numpy(free)], leaders[part], threshold)
        return i, j + part.start

    for span, x in rows.tiles():
        free = np.arange(len(x))
        if coded:
            codes = encoder(x)(free, threshold**2)
        # Early leaders take most rows, which then need no comparing with the later ones.
        for part in distance.spans(count, step):
            if len(free):
                i, j = within(free, part)
                taken, first = np.unique(i, return_index=True)
                group[span][free[taken]] = j[first]
                free = np.delete(free, taken)
        left = x[torch.from_numpy(free)]
        new, local = _lead(left, threshold)
        if count + len(new) > most:
            return None
        leaders[count : count + len(new)] = left[new]
        if coded:
            coded[count + np.arange(len(new))] = codes[free[new]]
        group[span][free] = count + local
        count += len(new)
        progress.advance(span.stop - span.start)
    return group


def _lead(x: Tensor, threshold: float) -> tuple[list[int], np.ndarray]:
    """Make the pass within one tile of free rows. Return its leaders and each row's group."""
    i, j = distance.within(x, x, threshold)
    starts = np.searchsorted(i, np.arange(len(x) + 1)).tolist()
    leaders: list[int] = []
    group = np.full(len(x), -1)
    for row in range(len(x)):
        if group[row] < 0:
            near = j[starts[row] : starts[row + 1]]
            group[near[group[near] < 0]] = group[row] = len(leaders)
            leaders.append(row)
    return leaders, group


def first_guess(rows: Rows, budget: int, rng: np.random.Generator) -> float:
    """Estimate the threshold from a sample.

    A leader is a row with no leader near it. So take `budget` random rows for leaders, and find
    the distance from them that the same share of the other rows exceeds.
    """
    drawn = rng.permutation(len(rows))
    sampled = rows.take(np.sort(drawn[budget : budget + SAMPLED_ROWS]))
    stand_ins = rows.take(np.sort(drawn[:budget]))
    parts = stand_ins.split(distance.tile_rows(rows.device))
    gaps = np.min([distance.nearest(sampled, part)[1] for part in parts], axis=0)
    return math.sqrt(np.quantile(gaps, 1 - budget / len(rows))) or 1.0


def search_threshold(
    one_pass: Pass, guess: float, least: int, budget: int
) -> tuple[float, np.ndarray]:
    """Find a threshold that gives nearly `budget` groups and no more. Return it and the groups.

    The bracket is cut where a power law through its ends meets the budget, but never near an end,
    so it narrows at a steady rate as in plain bisection.
    """
    enough = max(least, FULL_ENOUGH * budget)
    target = (enough + budget) / 2
    # The ends of the bracket, as log(threshold) and log(groups / target).
    low = high = None
    best: tuple[int, float, np.ndarray] | None = None
    at, passes = math.log(guess), 0
    while True:
        threshold, passes = math.exp(at), passes + 1
        group = one_pass(threshold, 2 * budget)
        count = 3 * budget if group is None else int(group.max()) + 1
        outcome = "far too many" if group is None else f"{count:,}"
        log.info(f"Leaders: threshold {threshold:.6g} gives {outcome} groups, for {budget:,}")
        excess = math.log(count / target)
        if group is None or count > budget:
            low = at, excess
        else:
            high = at, excess
            if best is None or count > best[0]:
                best = count, threshold, group
        closed = low is not None and high is not None and high[0] - low[0] < NARROWEST
        if best is not None and (best[0] >= enough or closed or passes >= MOST_PASSES):
            return best[1:]
        if low is not None and high is not None:
            at = low[0] + (high[0] - low[0]) * np.clip(low[1] / (low[1] - high[1]), 0.15, 0.85)
        else:
            at -= np.clip(excess / USUAL_SLOPE * 1.5 ** (passes - 1), -2, 2)
