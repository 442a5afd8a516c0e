"""The first pass over the vectors: what is wrong with them, which are equal, how to scale them."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from xxhash import xxh3_128_digest

from conceptgrid.cluster.kernels.distance import squares
from conceptgrid.cluster.space import Space
from conceptgrid.errors import InputError
from conceptgrid.progress import Progress

SCALES = (None, "standard", "l2")
LARGEST_VALUE = 1e15  # sums of squares must fit in float32
OUTLIER_SHARE = 0.1  # "a few rows" are at most this share of them
OUTLIER_DISTANCE = 5  # in medians, from a typical row


@dataclass(frozen=True, eq=False)
class Scaling:
    """What the `scale` setting does. Rows are also centred, as short vectors round less.

    Attributes:
        centre: (width,) the columns' means under "standard". Otherwise their medians in a
            sample, which outliers cannot drag away from the ordinary rows.
        deviation: (width,) the columns' standard deviations, under "standard" only.
    """

    kind: str | None
    centre: np.ndarray
    deviation: np.ndarray | None = None

    def centred(self, block: np.ndarray, out: Tensor) -> Tensor:
        """Write the scaled and centred rows to `out`."""
        # In NumPy: torch's threads would go on spinning, on the cores that the sieve needs next.
        x, into = unit_length(block) if self.kind == "l2" else block, out.numpy()
        np.subtract(x, self.centre.astype(np.promote_types(x.dtype, into.dtype)), out=into)
        if self.deviation is not None:
            into /= self.deviation.astype(into.dtype)
        return out

    @property
    def space(self) -> Space:
        """The space of the centred rows."""
        deviation = np.ones_like(self.centre) if self.deviation is None else self.deviation
        return Space(
            self.kind == "l2", self.centre.astype(np.float32), deviation.astype(np.float32)
        )

    @property
    def origin(self) -> np.ndarray:
        """(width,) what to add to a centred row to get the scaled one."""
        return np.zeros_like(self.centre) if self.kind == "standard" else self.centre


def survey(
    blocks: Iterable[tuple[int, np.ndarray]], n: int, scale: str | None
) -> tuple[np.ndarray, Scaling]:
    """Check `n` rows, given as (first row, block). Return their (n, 2) digests and the scaling."""
    digests, spread = np.empty((n, 2), np.uint64), np.empty(n)
    progress = Progress("Checking the vectors", n, "rows")
    for start, block in blocks:
        require_finite(block, start)
        span = slice(start, start + len(block))
        # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
        block = (unit_length(block) if scale == "l2" else block) + 0.0
        digests[span] = np.frombuffer(b"".join(map(xxh3_128_digest, block)), (np.uint64, 2))
        x = torch.from_numpy(block)
        if start == 0:
            typical = x[:: 1 + len(x) // 128].median(dim=0).values
            moments = torch.zeros((2, x.shape[1]), dtype=torch.float64)
        if scale is None:
            spread[span] = squares(x.sub_(typical)).numpy()
        elif scale == "standard":
            wide = x.sub_(typical).double()
            moments += torch.stack([wide.sum(dim=0), wide.square_().sum(dim=0)])
        progress.advance(len(block))
    centre = typical.double().numpy()
    if scale == "standard":
        shift, mean_square = moments.numpy() / n
        deviation = np.sqrt(np.maximum(mean_square - shift**2, 0))
        return digests, Scaling(scale, centre + shift, np.where(deviation > 0, deviation, 1))
    if scale is None:
        warn_of_outliers(spread)
    return digests, Scaling(scale, centre)


def first_copies(digests: np.ndarray) -> np.ndarray:
    """Give for each of some (n, 2) digests the place at which it first appears."""
    # Numbers sort ten times as fast as strings, and hardly any two digests share only a half.
    order = np.argsort(digests[:, 0])
    high, low = digests[order].T
    starts = np.flatnonzero(np.r_[True, (high[1:] != high[:-1]) | (low[1:] != low[:-1])])
    first = np.empty_like(order)
    first[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
    return first


def require_finite(block: np.ndarray, start: int) -> None:
    """Refuse the first row that cannot be clustered; `start` is the number of the block's first."""
    if block.min() > -LARGEST_VALUE and block.max() < LARGEST_VALUE:
        return
    row, column = np.argwhere(~(np.abs(block) < LARGEST_VALUE))[0]
    value = block[row, column]
    what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:.3g}"
    raise InputError(
        f"Row {start + row} (counting from 0) holds {what} in column {column}, which cannot be "
        "clustered. Remove the row; if a model overflowed in half precision, extract in float32."
    )


def unit_length(block: np.ndarray) -> np.ndarray:
    """Scale the rows to length 1. A row of zeros stays as it is."""
    return torch.nn.functional.normalize(torch.from_numpy(block), eps=1e-30).numpy()


def warn_of_outliers(spread: np.ndarray) -> None:
    """Warn if a few far rows hold most of `spread`, the squared distances from a typical row."""
    median = np.median(spread)
    far = spread > OUTLIER_DISTANCE**2 * median
    if median > 0 and far.mean() <= OUTLIER_SHARE and spread[far].sum() > spread.sum() / 2:
        warnings.warn(
            f"{far.sum():,} of {len(far):,} rows are outliers that hold "
            f"{spread[far].sum() / spread.sum():.0%} of the spread (the farthest is row "
            f"{spread.argmax()}), so they will shape the clusters. In a decoder they are usually "
            "the first words of sentences. Consider scale: l2.",
            stacklevel=2,
        )
