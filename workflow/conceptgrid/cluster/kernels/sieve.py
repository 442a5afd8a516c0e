"""Rules out pairs of rows by products of bytes, which are several times as fast as of floats.

A row x is rotated, to spread its large values over all columns, and rounded to small whole numbers
times a scale. That moves it by a known `error`, so by the triangle inequality

    |x - y| >= |rounded x - rounded y| - error of x - error of y.

A pair passes the sieve unless that shows |x - y|² > the higher `horizon` * the sum of `weight`s.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.kernels.byte_codes import CHUNK, FACTS, OFFSET, ROUNDING, encoder, words_of
from conceptgrid.cluster.kernels.byte_products import KERNELS, VECTORS, Kernel, sift
from conceptgrid.cluster.kernels.machine_code import has, in_threads
from conceptgrid.cluster.kernels.switch import machine_code_is_on

MOST_WIDTH = 16_384  # above this, the rotation could lose more than is allowed for
LEAST_WIDTH, LEAST_PAIRS = 256, 20_000_000  # below these, coding and compiling do not pay
MOST_PASSING = 1 / 24  # above this share of the pairs, float32 products are faster
ROWS_IN_CACHE, ROWS_SEARCHED = 120, 512


def choose_kernel(device: torch.device, width: int, pairs: int) -> Kernel | None:
    """Choose the fastest kernel that this processor has. None means plain products in float32."""
    if not machine_code_is_on():
        return None
    if device.type != "cpu" or not LEAST_WIDTH <= width <= MOST_WIDTH or pairs < LEAST_PAIRS:
        return None
    return next((kernel for kernel in KERNELS.values() if has(kernel.feature)), None)


class Sieve:
    """Holds the byte codes of `capacity` rows, laid out as the kernel reads its columns."""

    def __init__(self, kernel: Kernel, capacity: int, width: int) -> None:
        self.kernel, chunks = kernel, -(-width // CHUNK)
        shape = capacity // kernel.lanes + VECTORS, words_of(width), kernel.lanes
        self.vectors = np.zeros(shape, np.int32)
        offsets = np.tile(np.repeat(np.array([OFFSET, 0], np.int8), [CHUNK, 4]), chunks)
        self._offsets = np.pad(offsets, (0, 4 * FACTS))
        self._sift = sift(kernel, chunks)

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        return self.vectors[places // self.kernel.lanes, :, places % self.kernel.lanes]

    def __setitem__(self, places: np.ndarray, codes: np.ndarray) -> None:
        self.vectors[places // self.kernel.lanes, :, places % self.kernel.lanes] = codes

    def set_horizons(self, horizon: np.ndarray) -> None:
        """Set the horizons of the first len(horizon) places."""
        vector, lane = np.divmod(np.arange(len(horizon)), self.kernel.lanes)
        self.vectors.view(np.float32)[vector, -2, lane] = horizon * (1 + ROUNDING)

    def passing(self, codes: np.ndarray, columns: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs of one of `codes` and a place in `columns` that pass, row by row."""
        first = columns.start // self.kernel.lanes

        def some(span: slice) -> tuple[np.ndarray, np.ndarray]:
            marks = self._run(codes[span], first, columns.stop, floors=False)
            octets = np.flatnonzero(marks != 0)
            bits = np.flatnonzero(np.unpackbits(marks.ravel()[octets], bitorder="little") != 0)
            i, j = np.divmod(8 * octets[bits >> 3] + (bits & 7), 8 * marks.shape[1])
            j += first * self.kernel.lanes
            wanted = (columns.start <= j) & (j < columns.stop)
            return i[wanted] + span.start, j[wanted]

        i, j = zip(*in_threads(some, list(distance.spans(len(codes), ROWS_IN_CACHE))), strict=True)
        return np.concatenate(i), np.concatenate(j)

    def floors(self, codes: np.ndarray, stop: int) -> np.ndarray:
        """Return lower bounds of |x - y|² / the sum of weights, for `codes` and the first places.

        The result is (codes, `stop` or more). Its columns from `stop` onwards are infinite.
        """
        tile = self._run(codes, 0, stop, floors=True).view(np.float32)
        tile[:, stop:] = np.inf
        return tile

    def _run(self, codes: np.ndarray, first: int, stop: int, floors: bool) -> np.ndarray:
        n, lanes = len(codes), self.kernel.lanes
        count = -(-(stop - first * lanes) // (lanes * VECTORS)) * VECTORS
        rows = np.zeros((n + -n % self.kernel.rows, len(self._offsets)), np.int8)
        np.add(codes.view(np.int8), self._offsets, out=rows[:n])
        found = np.empty((len(rows), count * lanes * (32 if floors else 1) // 8), np.uint8)
        self._sift(rows, self.vectors[first:], found, len(rows), int(count), int(floors))
        return found[:n]


class SiftedCentres:
    """Finds exactly the nearest among the `listed` rows of `y`, whose numbers are ascending."""

    def __init__(self, kernel: Kernel, y: Tensor, listed: np.ndarray) -> None:
        self.y, self.listed, self.coded = y, listed, Sieve(kernel, len(listed), y.shape[1])
        self.coded[np.arange(len(listed))] = encoder(y)(listed)

    def nearest(self, x: Tensor, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give these rows of `x` the number of their nearest centre, and the squared distance."""
        y, listed = self.y, self.listed
        tile = self.coded.floors(encoder(x)(rows), len(listed))
        best = tile.argmin(axis=1)
        winner = listed[best]
        gap = distance.exact(x, y, rows, winner)
        tile[np.arange(len(rows)), best] = np.inf
        i, j = np.divmod(np.flatnonzero(tile <= gap.astype(np.float32)[:, None]), tile.shape[1])
        if len(i) > MOST_PASSING * tile.size:
            best, gap = distance.nearest(x[rows], y[listed] if len(listed) < len(y) else y)
            return listed[best], gap
        j = listed[j]
        rival, before = distance.exact(x, y, rows[i], j), gap.copy()
        np.minimum.at(gap, i, rival)
        winner[gap < before] = len(y)
        np.minimum.at(winner, i[rival == gap[i]], j[rival == gap[i]])  # The first wins a tie.
        return winner, gap


def nearest_among(y: Tensor, rows: int) -> Callable[[Tensor], tuple[np.ndarray, np.ndarray]]:
    """Return a function that does what `distance.nearest(x, y)` does, with the sieve if that pays.

    `rows` is how many rows it will be given in all.
    """
    kernel = choose_kernel(y.device, y.shape[1], rows * len(y))
    if not kernel:
        return partial(distance.nearest, y=y)
    centres = SiftedCentres(kernel, y, np.arange(len(y)))

    def nearest(x: Tensor) -> tuple[np.ndarray, np.ndarray]:
        spans = list(distance.spans(len(x), ROWS_SEARCHED))
        found = in_threads(lambda span: centres.nearest(x, np.r_[span]), spans)
        winners, gaps = zip(*found, strict=True)
        return np.concatenate(winners), np.concatenate(gaps)

    return nearest


def compile_search(device: torch.device, width: int, pairs: int) -> None:
    """Compile the loops that `nearest_among` will need. Other threads can run meanwhile."""
    if kernel := choose_kernel(device, width, pairs):
        x, first = torch.zeros((1, width), dtype=torch.float32), np.arange(1)
        SiftedCentres(kernel, x, first).nearest(x, first)
