"""The iterations of K-Means: first in a sketch of the rows, then in full width."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.kernels import distance, sieve
from conceptgrid.cluster.kernels.machine_code import in_threads
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps import seeding
from conceptgrid.cluster.steps.efforts import SHORTLIST_SWEEPS, Effort
from conceptgrid.cluster.steps.regions import NearbyCentres, block_rows
from conceptgrid.models.devices import add_rows
from conceptgrid.progress import Progress

Tiles = Callable[..., Iterable[tuple[slice, Tensor]]]
"""It yields the place and the values of each tile of rows, and may be told a tile's size."""

SHORTLIST = 6  # centres that a row is compared with, between comparisons with all of them
SMALL_WORK = 2**32  # multiplications that are cheap enough to spend on converging fully
MOST_PULL = 0.1  # of a row on a centre, as Hartigan's rule counts it
MOST_SWEEPS = 100
MOST_REPAIRS = 10


class Result(NamedTuple):
    """The (clusters, width) centres and (rows,) labels that one start of K-Means ends with."""

    centres: Tensor
    labels: np.ndarray
    inertia: float


def run_starts(
    rows: Rows, k: int, effort: Effort, starts: Sequence[np.random.Generator]
) -> Iterator[Result]:
    """Yield the result of each start."""
    sample = rows.sample(effort.fitted_rows(len(rows), k))
    # Reading takes one core, so the loops of the last step are compiled on another.
    reading = partial(sample.hold_if_room, other_bytes=4 * len(sample) * effort.components)
    compiling = partial(sieve.compile_search, rows.device, rows.width, len(rows) * k)
    in_threads(operator.call, [reading, compiling], share=rows.device.type == "cpu")
    for partition in find_partitions(sample, k, effort, starts):
        if effort.labels_exactly(len(rows), k) or len(partition.labels.unique()) < k:
            yield assign(rows, partition.centres())
        else:
            yield extend(partition, rows, rows.places_of(sample), effort.reach)


def find_partitions(
    rows: Rows, k: int, effort: Effort, starts: Sequence[np.random.Generator]
) -> Iterator["Partition"]:
    """Yield the partition of each start, with its sums in full width."""
    sketch = seeding.sketch(rows, effort.components, rough=bool(effort.sample))
    weights = torch.from_numpy(rows.weights).to(sketch)
    sweeps = effort.sketch_sweeps + effort.full_sweeps
    progress = Progress("K-Means", len(starts) * sweeps, "sweeps")

    def sketch_tiles(side: int | None = None) -> Iterator[tuple[slice, Tensor]]:
        side = side or 4 * distance.tile_rows(rows.device)
        return ((span, sketch[span]) for span in distance.spans(len(sketch), side))

    for rng in starts:
        first = seeding.first_partition(sketch, rows.weights, k, effort, rng)
        labels = torch.from_numpy(first).to(rows.device)
        partition = Partition(labels, weights, k, effort.reach_among(k))
        partition.gather(sketch_tiles, sketch.shape[1])
        for sweep in range(effort.sketch_sweeps):
            partition.sweep(sketch_tiles, relist=sweep % SHORTLIST_SWEEPS == 0)
            progress.advance()
        partition.gather(rows.tiles, rows.width)
        for sweep in range(1, effort.full_sweeps + 1):
            partition.sweep(rows.tiles, relist=sweep % (2 * SHORTLIST_SWEEPS) == 0)
            progress.advance()
        for _ in range(min(MOST_SWEEPS, SMALL_WORK // (len(rows) * rows.width * k))):
            if not partition.sweep(rows.tiles, relist=True, hartigan=False):
                break
        yield partition


class Partition:
    """The (rows,) labels and the sums of their clusters, which are kept up to date as rows move."""

    def __init__(self, labels: Tensor, weights: Tensor, k: int, reach: int | None) -> None:
        """With a `reach`, a row's shortlist is made from the centres around it only."""
        self.labels, self.weights, self.reach = labels, weights, reach
        self.sizes = weights.new_zeros(k).index_add_(0, labels, weights)
        self.shortlists = labels.new_zeros((len(labels), min(SHORTLIST, k)))

    def gather(self, tiles: Tiles, width: int) -> None:
        """Sum the clusters in the space of `tiles`."""
        self.sums = self.weights.new_zeros((len(self.sizes), width))
        for span, x in tiles():
            add_rows(self.sums, self.labels[span], x * self.weights[span, None])

    def centres(self) -> Tensor:
        return self.sums / self.sizes.clamp(min=1)[:, None]

    def sweep(self, tiles: Tiles, relist: bool, hartigan: bool = True) -> int:
        """Move each row to the best cluster of its shortlist, and return how many moved.

        Centres follow after every tile. Hartigan's rule counts that a row drags its own centre
        towards itself; in many dimensions that pull is what stops Lloyd's rule early.
        """
        if relist and self.reach:
            self._list_nearby(tiles, NearbyCentres(self.centres(), self.reach))
            relist = False
        centres, moved = self.centres(), 0
        squares = distance.squares(centres)
        for span, x in tiles():
            own, weight = self.labels[span], self.weights[span, None]
            if relist:
                score, listed = distance.least_scores(x, centres, squares, self.shortlists.shape[1])
                self.shortlists[span] = listed
            else:
                listed = self.shortlists[span]
                score = distance.scores(x, centres, squares, listed)
            if hartigan:
                # Many rows move at once, so without a cap small clusters would trade for ever.
                pull = (weight / self.sizes[listed]).clamp(max=MOST_PULL)
                score += distance.squares(x)[:, None]
                score /= 1 + pull.where(listed != own[:, None], -pull)
            best = listed.gather(1, score.argmin(dim=1, keepdim=True))[:, 0]
            movers = self._movers(own, best, weight[:, 0])
            source, target = own[movers], best[movers]
            load = weight[movers]
            carried = x.index_select(0, movers).mul_(load)
            add_rows(self.sums, target, carried)
            add_rows(self.sums, source, carried.neg_())
            self.sizes.index_add_(0, target, load[:, 0]).index_add_(0, source, -load[:, 0])
            own[movers] = target
            changed = torch.cat([source, target]).unique()
            fresh = self.sums.index_select(0, changed).div_(self.sizes[changed, None])
            centres.index_copy_(0, changed, fresh)
            squares[changed] = distance.squares(fresh)
            moved += len(movers)
        return moved

    def _list_nearby(self, tiles: Tiles, nearby: NearbyCentres) -> None:
        """Make each row's shortlist from the centres around it, and its own if they lack that."""
        for span, x in tiles(block_rows(self.sums.shape[1])):
            listed, own = nearby.least_scores(x, self.shortlists.shape[1])[1], self.labels[span]
            listed[:, -1] = listed[:, -1].where((listed == own[:, None]).any(dim=1), own)
            self.shortlists[span] = listed

    def _movers(self, own: Tensor, best: Tensor, weight: Tensor) -> Tensor:
        """List the rows that have a better cluster, unless they would leave their own empty."""
        leaving = best != own
        staying = self.sizes.index_add(0, own, weight * leaving, alpha=-1)
        # A row weighs at least 1, and the sums of a sample's weights are rounded.
        return (leaving & (staying[own] > 0.5)).nonzero()[:, 0]


def assign(rows: Rows, centres: Tensor) -> Result:
    """Give each row exactly its nearest centre. A centre that gets none moves to a far row."""
    labels, gaps = np.empty(len(rows), np.int64), np.empty(len(rows))
    empty = np.empty(0, np.int64)
    for repairs_left in reversed(range(MOST_REPAIRS + 1)):
        progress = Progress("K-Means, final labels", len(rows), "rows")
        nearest, moved = sieve.nearest_among(centres, len(rows)), centres[empty]
        for span, x in rows.tiles():
            if not len(moved):
                labels[span], gaps[span] = nearest(x)
            # Only a row that a moved centre is about as near to as its own can change.
            elif len(due := np.flatnonzero(distance.nearest(x, moved)[1] <= 1.01 * gaps[span])):
                labels[span][due], gaps[span][due] = nearest(x[due])
            progress.advance(len(x))
        empty = np.flatnonzero(np.bincount(labels, minlength=len(centres)) == 0)
        if not len(empty) or not repairs_left:
            break
        centres[empty] = rows.take(np.sort(np.argsort(gaps * rows.weights)[-len(empty) :]))
    return Result(centres, labels, float((gaps * rows.weights).sum()))


def extend(partition: Partition, rows: Rows, sampled: np.ndarray, reach: int) -> Result:
    """Let each row that a sample's partition lacks join the best of the centres around it.

    `sampled` says which rows the partition has. They keep their clusters, so none becomes empty.
    The centres then move to the means of their rows.
    """
    centres, progress = partition.centres(), Progress("K-Means, final labels", len(rows), "rows")
    nearby = NearbyCentres(centres, reach)
    labels = partition.labels.new_full((len(rows),), -1)
    labels[torch.from_numpy(sampled).to(rows.device)] = partition.labels
    weights = torch.from_numpy(rows.weights).to(centres)
    shifts, gaps = torch.zeros_like(centres), torch.empty_like(weights)
    for span, block in rows.tiles(block_rows(rows.width)):
        own, weight, gap = labels[span], weights[span], gaps[span]
        new = (own < 0).nonzero()[:, 0]
        own[new] = nearby.nearest(block, new)
        for part in distance.spans(len(block), distance.tile_rows(rows.device)):
            offsets = block[part] - centres.index_select(0, own[part])
            gap[part] = distance.squares(offsets)
            add_rows(shifts, own[part], offsets.mul_(weight[part, None]))
        progress.advance(len(block))
    found = labels.cpu().numpy()
    sizes = np.bincount(found, rows.weights)
    shifts /= torch.from_numpy(sizes).to(shifts)[:, None]
    before = (gaps.cpu().numpy() * rows.weights).sum()
    gained = (distance.squares(shifts).cpu().numpy() * sizes).sum()
    return Result(centres + shifts, found, float(before - gained))
