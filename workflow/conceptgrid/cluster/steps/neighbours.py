"""Searches for the merges that Ward may make next.

Merging clusters a and b costs |centroid a - centroid b|² / (1 / size a + 1 / size b). A search
gives each cluster that it is asked about a *horizon*, and lists every merge of it that costs less.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.kernels import distance, sieve
from conceptgrid.cluster.kernels.byte_codes import encoder
from conceptgrid.cluster.kernels.machine_code import in_threads
from conceptgrid.progress import Progress

NEIGHBOURS = 48  # the most merges that a search aims to list for a cluster
MOST_LISTED = 6_000_000  # lists shrink, by up to half, to keep their total under this
TILES_HELD = 16  # in float32 at a time, so that there is no second copy of the centroids
LEAST_SIFTED = 100  # asked clusters; for fewer, coding all the others does not pay
SIFTED_COLUMNS = 32_768  # at a time; 16 bits must hold their numbers
TIE = 1e-8  # costs that differ by less than this share may be taken as equal


class Candidates(NamedTuple):
    """The (merges,) pairs `a` and `b` with the floors of their costs, and the (asked,) horizons."""

    a: np.ndarray
    b: np.ndarray
    floor: np.ndarray
    horizon: np.ndarray
    known: bool = False  # whether the floors are the costs themselves


class Tile(NamedTuple):
    """Some clusters in float32 on the device. The centroids are (n, width), and the rest (n,)."""

    centroids: Tensor
    squares: Tensor
    inverse_sizes: Tensor

    def floors(self, other: "Tile") -> Tensor:
        """Bound from below the cost of merging each of these clusters with each other one."""
        squared = distance.floors(self.centroids, other.centroids, other.squares)
        return squared.div_(self.inverse_sizes[:, None] + other.inverse_sizes)


def search(
    centroids: Tensor, sizes: np.ndarray, asked: np.ndarray, rest: np.ndarray, device: torch.device
) -> Candidates:
    """Search by products, looking once at each pair that has a cluster in `asked`."""

    def load(clusters: np.ndarray) -> Tile:
        x = centroids.index_select(0, torch.from_numpy(clusters)).float().to(device)
        return Tile(x, distance.squares(x), torch.from_numpy(1 / sizes[clusters]).to(x))

    side = distance.tile_rows(device)
    order = np.concatenate([asked, rest]).astype(np.int32)
    strips = list(distance.spans(len(asked), side))
    pairs = sum((rows.stop - rows.start) * (len(order) - rows.start) for rows in strips)
    progress = Progress(f"Ward, neighbours of {len(asked):,} clusters", pairs, "pairs")
    # Whether compiling pays is a matter of the whole tree, not of one search.
    kernel = sieve.choose_kernel(device, centroids.shape[1], len(sizes) ** 2 // 2)
    if kernel and len(asked) >= LEAST_SIFTED:
        sifted = _sift(kernel, centroids, order, 1 / sizes[order], len(asked), load, progress)
        if sifted:
            return sifted
    horizon = torch.full((len(order),), -torch.inf, dtype=torch.float32, device=device)
    horizon[: len(asked)] = _horizons(load, order, np.arange(len(asked)), device)
    # Three growing buffers. Small arrays kept from each tile would lodge in the memory that the
    # tile freed, so that the next could not reuse it, and the heap would grow by gigabytes.
    found = bytearray(), bytearray(), bytearray()
    for held in distance.spans(len(strips), TILES_HELD):
        panel = [(rows, load(order[rows])) for rows in strips[held]]
        for start in range(panel[0][0].start, len(order), side):
            columns = slice(start, start + side)
            right = load(order[columns])
            for rows, left in panel:
                if rows.start > start:
                    break
                limit = torch.maximum(horizon[rows, None], horizon[columns])
                i, j, floor = distance.below(left.floors(right), limit)
                i, j = i + rows.start, j + start
                for buffer, values in zip(found, (order[i], order[j], floor), strict=True):
                    buffer.extend(values[i < j].data)
                progress.advance(limit.numel())
    a, b, floor = map(np.frombuffer, found, (np.int32, np.int32, np.float32))
    return Candidates(a, b, floor, horizon[: len(asked)].cpu().numpy())


def _sift(
    kernel: sieve.Kernel,
    centroids: Tensor,
    order: np.ndarray,
    weight: np.ndarray,
    asked: int,
    load: Callable[[np.ndarray], Tile],
    progress: Progress,
) -> Candidates | None:
    """Cost what passes the sieve, unless a trial shows that too much would."""
    n, width = len(order), centroids.shape[1]
    sample, rank = _sample(n)
    if len(sample) <= rank:
        return None
    encode = encoder(centroids)
    coded, horizon = sieve.Sieve(kernel, n, width), np.full(n, -np.inf)
    sampled = sieve.Sieve(kernel, len(sample), width)
    sampled[np.arange(len(sample))] = encode(order[sample], 0, weight[sample])
    sharp = np.zeros(asked, bool)

    def code(span: slice) -> None:
        coded[np.r_[span]] = codes = encode(order[span], 0, weight[span])
        if len(i := np.arange(span.start, min(span.stop, asked))):
            tile = torch.from_numpy(sampled.floors(codes[: len(i)], len(sample)))
            floor, column = _ranked(tile, i, sample, rank)
            j = sample[column.numpy()]
            horizon[i] = distance.exact(centroids, centroids, order[i], order[j])
            horizon[i] /= weight[i] + weight[j]
            sharp[i] = floor.numpy() > horizon[i] / 2

    in_threads(code, list(distance.spans(n, 2 * sieve.ROWS_IN_CACHE)))
    if len(blurred := np.flatnonzero(~sharp)):  # Bytes cannot tell their neighbours apart.
        horizon[blurred] = np.asarray(_horizons(load, order, blurred, centroids.device))
    coded.set_horizons(horizon)
    trial = coded[np.unique(np.linspace(0, asked - 1, 32, dtype=int))]
    if len(coded.passing(trial, slice(0, n))[0]) > sieve.MOST_PASSING * len(trial) * n:
        return None
    found = bytearray(), bytearray(), bytearray()
    for rows in distance.spans(asked, 4 * sieve.ROWS_IN_CACHE * torch.get_num_threads()):
        codes = coded[np.r_[rows]]
        for start in range(rows.start, n, SIFTED_COLUMNS):
            columns = slice(start, min(start + SIFTED_COLUMNS, n))
            i, j = coded.passing(codes, columns)
            i += rows.start
            # By column, since the few rows stay in the cache.
            ahead = np.flatnonzero(i < j)
            ahead = ahead[np.argsort((j[ahead] - start).astype(np.uint16), kind="stable")]
            i, j = i[ahead], j[ahead]
            cost = distance.exact(centroids, centroids, order[i], order[j])
            cost /= weight[i] + weight[j]
            listed = cost < np.maximum(horizon[i], horizon[j])
            for buffer, values in zip(found, (order[i], order[j], cost), strict=True):
                buffer.extend(values[listed].data)
            progress.advance(len(codes) * (columns.stop - start))
    a, b, cost = map(np.frombuffer, found, (np.int32, np.int32, np.float64))
    return Candidates(a, b, cost, horizon[:asked], known=True)


def _sample(n: int) -> tuple[np.ndarray, int]:
    """Draw some of `n` clusters, and say at which rank among them to put a horizon.

    About NEIGHBOURS of all the merges then cost less. Any horizon keeps Ward exact.
    """
    # Long lists spare searches, which matters less among few clusters.
    wanted = min(NEIGHBOURS, max(NEIGHBOURS // 2, min(MOST_LISTED // n, n // 600)))
    step = max(1, min(n // 128, wanted // 2))
    return np.random.default_rng(0).permutation(n)[::step], wanted // step


def _ranked(tile: Tensor, rows: np.ndarray, sample: np.ndarray, rank: int) -> list[Tensor]:
    """Give the value and column of each row's entry of that rank, not counting the row's own."""
    _, i, j = np.intersect1d(rows, sample, assume_unique=True, return_indices=True)
    tile[i, j] = torch.inf
    return [each[:, -1] for each in distance.smallest(tile, rank)]


def _horizons(
    load: Callable[[np.ndarray], Tile], order: np.ndarray, asked: np.ndarray, device: torch.device
) -> Tensor | float:
    """Choose the horizons of some places in `order`, by products in float32."""
    sample, rank = _sample(len(order))
    if len(sample) <= rank:
        return torch.inf
    sampled = load(order[sample])
    parts = (asked[span] for span in distance.spans(len(asked), distance.tile_rows(device)))
    return torch.cat([_ranked(load(order[i]).floors(sampled), i, sample, rank)[0] for i in parts])


def search_closely(
    centroids: Tensor, sizes: np.ndarray, asked: np.ndarray, alive: np.ndarray
) -> Candidates:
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
    return Candidates(np.repeat(asked, k), partners.numpy().ravel(), floor.ravel(), floor[:, -1])
