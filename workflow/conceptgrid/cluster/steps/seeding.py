"""A first partition for K-Means: many small cells in few dimensions, merged by Ward."""

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.dendrogram import Dendrogram
from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps.merging import ward_linkage
from conceptgrid.models.devices import add_rows
from conceptgrid.models.products import linear

AXES_SAMPLE = 6000  # rows that the principal axes are estimated from
DRAWS = 6  # batches in which the cells' seeds are drawn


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
    points: Tensor, weights: np.ndarray, k: int, cells: int, rng: np.random.Generator
) -> np.ndarray:
    """Give each point a label below `k`, by Ward's merges of up to `cells` cells."""
    cell = np.unique(
        draw_cells(points, weights, min(cells, len(points)), rng), return_inverse=True
    )[1]
    sizes = np.bincount(cell, weights)
    if len(sizes) <= k:
        return cell
    centroids = points.new_zeros((len(sizes), points.shape[1]))
    shares = torch.from_numpy(weights / sizes[cell]).to(points)[:, None]
    index = torch.from_numpy(cell).to(points.device)
    for span in distance.spans(len(points), distance.tile_rows(points.device)):
        add_rows(centroids, index[span], points[span] * shares[span])
    return Dendrogram(ward_linkage(centroids.cpu().double(), sizes, points.device), cell).cut(k)


def draw_cells(
    points: Tensor, weights: np.ndarray, cells: int, rng: np.random.Generator
) -> np.ndarray:
    """Give each point the nearest of `cells` seeds, which are drawn as by k-means++ in batches."""
    n = len(points)
    if cells == n:
        return np.arange(n)
    squares = distance.squares(points)
    gap = points.new_full((n,), torch.inf)
    cell = torch.zeros(n, dtype=torch.int64, device=points.device)
    chance = weights
    for batch in distance.spans(cells, -(-cells // DRAWS)):
        # The winners of a race of exponential clocks are a weighted draw without replacement.
        count = batch.stop - batch.start
        drawn = np.argpartition(-chance / rng.exponential(size=n), count)[:count]
        seeds = torch.from_numpy(np.sort(drawn)).to(points.device)
        y, y_squares = points[seeds], squares[seeds]
        for span in distance.spans(n, 4 * distance.tile_rows(points.device)):
            score, column = distance.least_scores(points[span], y, y_squares, 1)
            new_gap = score[:, 0] + squares[span]
            cell[span] = cell[span].where(gap[span] <= new_gap, batch.start + column[:, 0])
            gap[span] = gap[span].minimum(new_gap)
        gap[seeds] = 0
        chance = weights * gap.clamp(min=0).cpu().numpy()
    return cell.cpu().numpy()
