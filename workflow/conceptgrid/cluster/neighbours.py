"""Searches for the merges that Ward may make next.

Merging clusters a and b costs |centroid a - centroid b|² / (1 / size a + 1 / size b). A search
gives each cluster that it is asked about a *horizon*, and lists every merge of it that costs less.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster import distance
from conceptgrid.progress import Progress

NEIGHBOURS = 32  # how many merges a search aims to list for a cluster
SAMPLE_STEP = 16  # horizons are read from one cluster in this many
TIE = 1e-8  # costs that differ by less than this share may be taken as equal


class Found(NamedTuple):
    """Merges of `a` with `b` and floors of their costs, all (merges,); horizons (asked,)."""

    a: np.ndarray
    b: np.ndarray
    floor: np.ndarray
    horizon: np.ndarray


def search(
    centroids: Tensor, sizes: np.ndarray, asked: np.ndarray, rest: np.ndarray, device: torch.device
) -> Found:
    """Search by float32 products, looking once at each pair that has a cluster in `asked`."""
    order = np.concatenate([asked, rest])
    side = distance.tile_rows(device)
    points = torch.empty((len(order), centroids.shape[1]), dtype=torch.float32, device=device)
    for span in distance.spans(len(order), side):
        points[span] = centroids[order[span]].float()
    squares = distance.squares(points)
    inverse = torch.from_numpy(1 / sizes[order]).to(points)

    def costs(rows: slice, columns: slice | Tensor) -> Tensor:
        tile = distance.floors(points[rows], points[columns], squares[columns])
        return tile.div_(inverse[rows, None] + inverse[columns])

    # Any horizon is valid. One of low rank in a sample lets in about NEIGHBOURS of the whole.
    step = int(np.clip(len(order) // 256, 1, SAMPLE_STEP))
    rank = NEIGHBOURS // step
    sample = np.sort(np.random.default_rng(0).permutation(len(order))[::step])
    horizon = points.new_full((len(order),), -torch.inf)
    horizon[: len(asked)] = torch.inf
    if rank < len(sample):
        sampled = torch.from_numpy(sample).to(device)
        for rows in distance.spans(len(asked), side):
            tile = costs(rows, sampled)
            own = np.flatnonzero((rows.start <= sample) & (sample < rows.stop))
            tile[sample[own] - rows.start, own] = torch.inf
            horizon[rows] = distance.smallest(tile, rank)[0][:, -1]

    found = []
    pairs = len(asked) * (len(order) - len(asked) // 2)
    progress = Progress(f"Ward, neighbours of {len(asked):,} clusters", pairs, "pairs")
    for rows in distance.spans(len(asked), side):
        for start in range(rows.start, len(order), side):
            columns = slice(start, start + side)
            tile = costs(rows, columns)
            i, j, floor = distance.below(tile, torch.maximum(horizon[rows, None], horizon[columns]))
            i, j = i + rows.start, j + start
            found.append((order[i[i < j]], order[j[i < j]], floor[i < j]))
            progress.advance(tile.numel())
    a, b, floor = map(np.concatenate, zip(*found, strict=True))
    return Found(a, b, floor, horizon[: len(asked)].cpu().numpy())


def search_closely(
    centroids: Tensor, sizes: np.ndarray, asked: np.ndarray, alive: np.ndarray
) -> Found:
    """Search in float64, for clusters whose neighbours float32 cannot tell apart."""
    k = min(NEIGHBOURS, len(alive) - 1)
    inverse = torch.from_numpy(1 / sizes)
    # Below this share of |x|² + |y|², a floor may be off by more than half a TIE.
    blurred = 4 * distance.rounding(centroids) / TIE
    cheapest = torch.full((len(asked), k), torch.inf, dtype=torch.float64)
    partners = torch.zeros((len(asked), k), dtype=torch.int64)
    for columns in distance.spans(len(alive), 2048):
        others = torch.from_numpy(alive[columns])
        y = centroids[others]
        y_squares = distance.squares(y)
        for rows in distance.spans(len(asked), 512):
            x = centroids[asked[rows]]
            tile = distance.floors(x, y, y_squares)
            i, j, _ = distance.below(tile, blurred * (distance.squares(x)[:, None] + y_squares))
            exact = distance.exact(x, y, i, j)
            tile[i, j] = torch.from_numpy(
                np.where(asked[rows][i] == alive[columns][j], np.inf, exact)
            )
            tile /= inverse[asked[rows], None] + inverse[others]
            cheapest[rows], kept = distance.smallest(torch.cat([cheapest[rows], tile], dim=1), k)
            fresh = others[(kept - k).clamp(min=0)]
            partners[rows] = fresh.where(kept >= k, partners[rows].gather(1, kept.clamp(max=k - 1)))
    floor = cheapest.numpy()
    return Found(np.repeat(asked, k), partners.numpy().ravel(), floor.ravel(), floor[:, -1])
