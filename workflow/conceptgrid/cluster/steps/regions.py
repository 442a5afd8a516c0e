"""Finds near centres among many thousands, without comparing each row with them all.

Space is divided into regions. A row is compared with the centres in its own region and with those
just beyond the border, so it may miss its nearest centre.

A region is a cone around a direction from the middle of the rows. Regions around means would be of
very unequal sizes, since in many dimensions most points are nearest to the means in the middle.
"""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from conceptgrid.cluster.kernels import distance, sieve
from conceptgrid.cluster.kernels.machine_code import in_threads
from conceptgrid.models.devices import add_rows
from conceptgrid.models.products import linear

SAMPLED_FOR_A_REGION = 32
ITERATIONS = 3


class NearbyCentres:
    """Searches (n, width) centres in √n regions. Give it many rows at once, such as `block_rows`.

    Beyond its own region, a row looks at `reach` times as many centres as a region has on average.
    """

    def __init__(self, centres: Tensor, reach: int) -> None:
        self.centres, count = centres, math.isqrt(len(centres))
        drawn = np.random.default_rng(0).permutation(len(centres))[: SAMPLED_FOR_A_REGION * count]
        sample = centres[torch.from_numpy(drawn).to(centres.device)]
        self.directions = normalize(sample[:count], eps=1e-30)
        for _ in range(ITERATIONS):  # This is spherical K-Means.
            sums = add_rows(torch.zeros_like(self.directions), self._regions(sample), sample)
            self.directions = normalize(sums, eps=1e-30)
        self.lists = self._around(outside=reach * count)
        """The centres that each region's rows are compared with, in ascending order."""

    def least_scores(self, x: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Do what `distance.least_scores` does, among the centres around each row."""
        values, columns = x.new_empty((len(x), k)), x.new_empty((len(x), k), dtype=torch.int64)
        for members, listed in zip(self._members(self._regions(x)), self.lists, strict=True):
            y = self.centres.index_select(0, listed)
            y_squares = distance.squares(y)
            for span in distance.spans(len(members), 4 * distance.tile_rows(x.device)):
                rows = members[span]
                values[rows], found = distance.least_scores(
                    x.index_select(0, rows), y, y_squares, k
                )
                columns[rows] = listed[found]
        return values, columns

    def nearest(self, x: Tensor, rows: Tensor) -> Tensor:
        """Give each of these rows of `x` exactly the nearest of the centres around it."""
        labels, numbers, sifted = np.empty(len(rows), np.int64), rows.cpu().numpy(), self._sifted

        def search(part: tuple[int, np.ndarray]) -> None:
            region, places = part
            if sifted:
                labels[places] = sifted[region].nearest(x, numbers[places])[0]
            else:
                listed = self.lists[region]
                found = distance.nearest(x[numbers[places]], self.centres[listed])[0]
                labels[places] = listed.cpu().numpy()[found]

        side = sieve.ROWS_SEARCHED if sifted else distance.tile_rows(x.device)
        members = [each.cpu().numpy() for each in self._members(self._regions(x)[rows])]
        parts = [
            (region, places[span])
            for region, places in enumerate(members)
            for span in distance.spans(len(places), side)
        ]
        in_threads(search, parts, share=bool(sifted))
        return torch.from_numpy(labels).to(x.device)

    @cached_property
    def _sifted(self) -> list[sieve.SiftedCentres] | None:
        y = self.centres
        kernel = sieve.choose_kernel(y.device, y.shape[1], pairs=sieve.LEAST_PAIRS)
        return kernel and [sieve.SiftedCentres(kernel, y, each.numpy()) for each in self.lists]

    def _regions(self, x: Tensor) -> Tensor:
        """Give the (rows,) region of each row."""
        level = x.new_zeros(len(self.directions))
        return distance.least_scores(x, self.directions, level, 1)[1][:, 0]

    def _members(self, regions: Tensor) -> tuple[Tensor, ...]:
        """List the rows of each region, given the (rows,) region of each row."""
        sizes = regions.bincount(minlength=len(self.directions))
        return regions.argsort(stable=True).split(sizes.tolist())

    def _around(self, outside: int) -> list[Tensor]:
        """List for each region the centres in it, and that many of those nearest to its border."""
        along = linear(self.directions, self.centres)
        furthest, own = along.max(dim=0)
        counts = (own.bincount(minlength=len(along)) + outside).clamp(max=len(own)).tolist()
        return [
            row.topk(count, largest=False).indices.sort().values
            for row, count in zip(furthest - along, counts, strict=True)
        ]


def block_rows(width: int) -> int:
    """Say how many rows to search for at a time. They take 128 MB."""
    return 2**25 // width
