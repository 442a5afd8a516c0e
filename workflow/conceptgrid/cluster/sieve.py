"""Rules out pairs of rows by products of bytes, which are several times as fast as of floats.

A row x is rotated, to spread its large values over all columns, and rounded to small whole numbers
times a scale. That moves it by a known `error`, so by the triangle inequality

    |x - y| >= |rounded x - rounded y| - error of x - error of y.

A pair passes the sieve unless that shows |x - y|² > the higher `horizon` * the sum of `weight`s.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster import distance
from conceptgrid.cluster.machine_code import (
    FACTS,
    KERNELS,
    OFFSET,
    STEPS,
    VECTORS,
    Kernel,
    has,
    in_threads,
    sift,
)

CHUNK = 4 * STEPS
# AVX2 sums half of a chunk's products in 16 bits. By Cauchy-Schwarz they fit if both halves' norms
# are at most 181, and rounding adds at most 4 to a norm.
HALF_NORM = 177
ROUNDING = 2**-14  # far above what float32 loses, as a share of a row's norm or its square
TINY = 1e-18  # its square does not underflow
LEAST_WIDTH, LEAST_PAIRS = 256, 20_000_000  # below these, coding and compiling do not pay
MOST_PASSING = 1 / 24  # above this share of the pairs, float32 products are faster
ROWS_IN_CACHE = 120


def choose_kernel(device: torch.device, width: int, pairs: int) -> Kernel | None:
    """The fastest that this processor has, if one would beat float32."""
    if device.type != "cpu" or width < LEAST_WIDTH or pairs < LEAST_PAIRS:
        return None
    return next((kernel for kernel in KERNELS.values() if has(kernel.feature)), None)


def encode(x: Tensor, horizon: np.ndarray | float, weight: np.ndarray | float) -> np.ndarray:
    """(rows, words) int32 codes of float32 rows: each chunk's values and sums, then the facts."""
    n, signs = len(x), _signs(x.shape[1])
    x = torch.nn.functional.pad(x * signs, (0, -len(signs) % CHUNK))
    # A Fourier transform keeps distances, and is the cheapest rotation that mixes all columns.
    x = torch.view_as_real(torch.fft.fft(torch.view_as_complex(x.view(n, -1, 2)), norm="ortho"))
    x = x.view(n, -1)
    widest = _halves(x.square()).amax((1, 2)).sqrt_()
    scale = torch.maximum(x.abs().amax(1) / (OFFSET - 1), widest / HALF_NORM).clamp_(min=TINY)
    whole = x.div_(scale[:, None]).round()
    norm = torch.linalg.vector_norm(whole, dim=1)
    error = torch.linalg.vector_norm(x.sub_(whole), dim=1)
    error = (error + ROUNDING * (norm + error)) * scale + TINY
    square = (norm * scale).square_() * (1 - ROUNDING)

    codes = np.empty((n, x.shape[1] // CHUNK * (STEPS + 1) + FACTS), np.int32)
    chunks = codes[:, :-FACTS].reshape(n, -1, STEPS + 1)
    chunks[..., :STEPS] = whole.to(torch.int8).view(n, -1, CHUNK).view(torch.int32).numpy()
    chunks[..., STEPS:] = _halves(whole).to(torch.int16).view(torch.int32).numpy()
    facts = scale.numpy(), square.numpy(), error.numpy(), horizon * (1 + ROUNDING), weight
    codes[:, -FACTS:].view(np.float32)[:] = np.stack(np.broadcast_arrays(*facts), axis=1)
    return codes


@cache
def _signs(width: int) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).choice([-1, 1], width)).float()


def _halves(x: Tensor) -> Tensor:
    """(rows, chunks, 2) sums of the first two of every four columns, and of the last two."""
    return (x.view(-1, CHUNK) @ _members()).view(len(x), -1, 2)


@cache
def _members() -> Tensor:
    return torch.eye(2).repeat_interleave(2, dim=0).repeat(STEPS, 1)


class Sieve:
    """Room for the codes of `capacity` rows, laid out as the kernel reads its columns."""

    def __init__(self, kernel: Kernel, capacity: int, width: int) -> None:
        self.kernel, chunks = kernel, -(-width // CHUNK)
        self.vectors = np.zeros(
            (capacity // kernel.lanes + VECTORS, chunks * (STEPS + 1) + FACTS, kernel.lanes),
            np.int32,
        )
        offsets = np.tile(np.repeat(np.array([OFFSET, 0], np.int8), [CHUNK, 4]), chunks)
        self._offsets = np.pad(offsets, (0, 4 * FACTS))
        self._sift = sift(kernel, chunks)

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        return self.vectors[places // self.kernel.lanes, :, places % self.kernel.lanes]

    def __setitem__(self, places: np.ndarray, codes: np.ndarray) -> None:
        self.vectors[places // self.kernel.lanes, :, places % self.kernel.lanes] = codes

    def passing(self, codes: np.ndarray, columns: slice) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of one of `codes` and a place in `columns` that pass, in row-major order."""
        lanes, block = self.kernel.lanes, self.kernel.rows
        first = columns.start // lanes
        count = -(-(columns.stop - first * lanes) // (lanes * VECTORS)) * VECTORS

        def some(span: slice) -> tuple[np.ndarray, np.ndarray]:
            n = span.stop - span.start
            rows = np.zeros((n + -n % block, len(self._offsets)), np.int8)
            np.add(codes[span].view(np.int8), self._offsets, out=rows[:n])
            marks = np.empty((len(rows), count * lanes // 8), np.uint8)
            arrays = rows, self.vectors[first:], marks
            self._sift(*(each.ctypes.data for each in arrays), len(rows), count)
            octets = np.flatnonzero(marks[:n] != 0)
            bits = np.flatnonzero(np.unpackbits(marks.ravel()[octets], bitorder="little"))
            i, j = np.divmod(8 * octets[bits // 8] + bits % 8, count * lanes)
            j += first * lanes
            wanted = (columns.start <= j) & (j < columns.stop)
            return i[wanted] + span.start, j[wanted]

        i, j = zip(*in_threads(some, list(distance.spans(len(codes), ROWS_IN_CACHE))), strict=True)
        return np.concatenate(i), np.concatenate(j)
