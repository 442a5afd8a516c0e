"""The iterations of K-Means: first in a sketch of the rows, then in full width."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.kernels import distance, sieve
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps import seeding
from conceptgrid.cluster.steps.efforts import LEAST_SAMPLE, SHORTLIST_SWEEPS, Effort
from conceptgrid.models.devices import add_rows
from conceptgrid.progress import Progress

Tiles = Callable[[], Iterable[tuple[slice, Tensor]]]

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


def find_centres(
    rows: Rows, k: int, effort: Effort, starts: Sequence[np.random.Generator]
) -> Iterator[Tensor]:
    """Yield the (k, width) centres of each start."""
    rows = rows.sample(max(LEAST_SAMPLE, effort.sample * k)) if effort.sample else rows
    rows.hold_if_room(other_bytes=4 * len(rows) * effort.components)
    sketch = seeding.sketch(rows, effort.components, rough=bool(effort.sample))
    side = 4 * distance.tile_rows(rows.device)
    weights = torch.from_numpy(rows.weights).to(sketch)
    sweeps = effort.sketch_sweeps + effort.full_sweeps
    progress = Progress("K-Means", len(starts) * sweeps, "sweeps")

    def sketch_tiles() -> Iterator[tuple[slice, Tensor]]:
        return ((span, sketch[span]) for span in distance.spans(len(sketch), side))

    for rng in starts:
        first = seeding.first_partition(sketch, rows.weights, k, int(effort.cells * k), rng)
        partition = Partition(torch.from_numpy(first).to(rows.device), weights, k)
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
        yield partition.centres()


class Partition:
    """The (rows,) labels and the sums of their clusters, which are kept up to date as rows move."""

    def __init__(self, labels: Tensor, weights: Tensor, k: int) -> None:
        self.labels, self.weights = labels, weights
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

    def _movers(self, own: Tensor, best: Tensor, weight: Tensor) -> Tensor:
        """List the rows that have a better cluster, unless they would leave their own empty."""
        leaving = best != own
        staying = self.sizes.index_add(0, own, weight * leaving, alpha=-1)
        return (leaving & (staying[own] > 0)).nonzero()[:, 0]


def assign(rows: Rows, centres: Tensor) -> Result:
    """Give each row exactly its nearest centre. A centre that gets none moves to a far row."""
    labels, gaps = np.empty(len(rows), np.int64), np.empty(len(rows))
    for repairs_left in reversed(range(MOST_REPAIRS + 1)):
        progress = Progress("K-Means, final labels", len(rows), "rows")
        nearest = sieve.nearest_among(centres, len(rows))
        for span, x in rows.tiles():
            labels[span], gaps[span] = nearest(x)
            progress.advance(len(x))
        empty = np.flatnonzero(np.bincount(labels, minlength=len(centres)) == 0)
        if not len(empty) or not repairs_left:
            break
        centres[empty] = rows.take(np.sort(np.argsort(gaps * rows.weights)[-len(empty) :]))
    return Result(centres, labels, float((gaps * rows.weights).sum()))
