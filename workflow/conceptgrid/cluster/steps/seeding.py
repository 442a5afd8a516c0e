"""A first partition for K-Means: many small cells in few dimensions, merged by Ward's cost."""

import math

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.dendrogram import Dendrogram
from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps.efforts import Effort
from conceptgrid.cluster.steps.merging import ward_linkage
from conceptgrid.cluster.steps.regions import NearbyCentres
from conceptgrid.models.devices import add_rows
from conceptgrid.models.products import linear

AXES_SAMPLE = 6000  # rows that the principal axes are estimated from
DRAWS = 6  # batches in which the cells' seeds are drawn
PARTNERS = 4  # nearest cells that a rough merge chooses among


def sketch(rows: Rows, components: int, rough: bool = False) -> Tensor:
    """Project the rows on their first principal axes. Rows that are no wider stay as they are."""
    if rows.width <= components:
        return rows.load(torch.float32, rows.device)
    drawn = np.random.default_rng(0).permutation(len(rows))[: AXES_SAMPLE // (3 if rough else 1)]
    axes = principal_axes(rows.take(np.sort(drawn)), components, rough)
    coordinates = torch.empty((len(rows), components), dtype=torch.float32, device=rows.device)
    for span, x in rows.tiles():
        coordinates[span] = linear(x, axes.T)
    return coordinates


def principal_axes(sample: Tensor, components: int, rough: bool = False) -> Tensor:
    """Find (width, components) orthonormal axes that hold most of a sample's spread."""
    sample = sample - sample.mean(dim=0)
    sample /= sample.abs().max().clamp(min=1e-30)  # so that the sums below stay in range
    if rough:  # Two steps of the power method, from random axes.
        drawn = np.random.default_rng(0).standard_normal((sample.shape[1], components))
        axes = torch.from_numpy(drawn).to(sample)
        for _ in range(2):
            axes = torch.linalg.qr((sample.T @ (sample @ axes)).cpu()).Q.to(sample)
        return axes.contiguous()
    axes = torch.linalg.eigh(linear(sample.T, sample.T).cpu().double()).eigenvectors
    return axes[:, -components:].to(sample).contiguous()


def first_partition(
    points: Tensor, weights: np.ndarray, k: int, effort: Effort, rng: np.random.Generator
) -> np.ndarray:
    """Give each point a label below `k`, by merging several cells for each cluster."""
    cells, reach = min(int(effort.cells * k), len(points)), effort.reach_among(k)
    reach = reach and reach // 4  # A point that misses its nearest seed does little harm.
    draws = DRAWS // 2 if reach and effort.sample else DRAWS
    cell = np.unique(draw_cells(points, weights, cells, rng, draws, reach), return_inverse=True)[1]
    sizes = np.bincount(cell, weights)
    if len(sizes) <= k:
        return cell
    centroids = points.new_zeros((len(sizes), points.shape[1]))
    shares = torch.from_numpy(weights / sizes[cell]).to(points)[:, None]
    index = torch.from_numpy(cell).to(points.device)
    for span in distance.spans(len(points), distance.tile_rows(points.device)):
        add_rows(centroids, index[span], points[span] * shares[span])
    if reach or effort.sample:
        share = 1 / 4 if effort.sample else 1 / 8
        return merge_roughly(centroids, torch.from_numpy(sizes).to(points), k, share, reach)[cell]
    return Dendrogram(ward_linkage(centroids.cpu().double(), sizes, points.device), cell).cut(k)


def merge_roughly(
    centroids: Tensor, sizes: Tensor, k: int, share: float, reach: int | None
) -> np.ndarray:
    """Give each cell a label below `k`, by Ward's cost but with many merges at a time.

    In each round, a `share` of the cells join a larger neighbour: those for which it costs least.
    With a `reach`, the neighbours are searched for by region.
    """
    labels = torch.arange(len(sizes), device=sizes.device)
    while (n := len(sizes)) > k:
        count = min(n, PARTNERS + 1)  # A cell finds itself too.
        if reach:
            near = NearbyCentres(centroids, reach).least_scores(centroids, count)[1]
        else:
            squares = distance.squares(centroids)
            near = distance.least_scores(centroids, centroids, squares, count)[1]
        # Products would lose the small distances among outliers, so costs come from differences.
        gaps = [distance.squares(centroids.index_select(0, j).sub_(centroids)) for j in near.T]
        costs = torch.stack(gaps, dim=1) / (1 / sizes[:, None] + 1 / sizes[near])
        costs.clamp_(max=torch.finfo(costs.dtype).max)  # So that some cell can always join.
        rank, own = sizes.argsort(stable=True).argsort(), torch.arange(n, device=sizes.device)
        cost, best = costs.where(rank[near] > rank[:, None], torch.inf).min(dim=1)
        joining = cost.argsort(stable=True)[: min(n - k, math.ceil(share * n))]
        joining = joining[cost[joining] < torch.inf]
        own[joining] = near[joining, best[joining]]
        while not torch.equal(own, further := own[own]):  # A neighbour may be joining another.
            own = further
        kept, own = own.unique(return_inverse=True)
        sums = add_rows(torch.zeros_like(centroids[kept]), own, centroids * sizes[:, None])
        sizes = add_rows(torch.zeros_like(sizes[kept]), own, sizes)
        centroids, labels = sums / sizes[:, None], own[labels]
    return labels.cpu().numpy()


def draw_cells(
    points: Tensor,
    weights: np.ndarray,
    cells: int,
    rng: np.random.Generator,
    draws: int,
    reach: int | None,
) -> np.ndarray:
    """Give each point the nearest of `cells` seeds, which k-means++ draws in `draws` batches.

    With a `reach`, a point meets only the seeds around it.
    """
    n = len(points)
    if cells == n:
        return np.arange(n)
    squares = distance.squares(points)
    gap = points.new_full((n,), torch.inf)
    cell = torch.zeros(n, dtype=torch.int64, device=points.device)
    chance, side = weights, n if reach else 4 * distance.tile_rows(points.device)
    for batch in distance.spans(cells, -(-cells // draws)):
        # The winners of a race of exponential clocks are a weighted draw without replacement.
        count = batch.stop - batch.start
        drawn = np.argpartition(-chance / rng.exponential(size=n), count)[:count]
        seeds = torch.from_numpy(np.sort(drawn)).to(points.device)
        y, y_squares = points[seeds], squares[seeds]
        for span in distance.spans(n, side):
            if reach:
                score, column = NearbyCentres(y, reach).least_scores(points, 1)
            else:
                score, column = distance.least_scores(points[span], y, y_squares, 1)
            new_gap = score[:, 0] + squares[span]
            cell[span] = cell[span].where(gap[span] <= new_gap, batch.start + column[:, 0])
            gap[span] = gap[span].minimum(new_gap)
        gap[seeds] = 0
        chance = weights * gap.clamp(min=0).cpu().numpy()
    return cell.cpu().numpy()
