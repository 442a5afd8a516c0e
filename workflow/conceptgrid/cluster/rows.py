"""The vectors to cluster: checked, scaled, freed of duplicates, and read a block at a time."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import torch
from scipy.sparse import issparse
from sklearn.utils import check_array
from torch import Tensor

from conceptgrid.cluster.budget import DEFAULT_MEMORY_MB, MB
from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.kernels.distance import spans
from conceptgrid.cluster.survey import first_copies, survey
from conceptgrid.errors import InputError

CHUNK_ROWS = 1024


def as_matrix(X: Any) -> Any:
    """Return `X` itself if it can be read by slices of rows, and otherwise as an array."""
    if isinstance(X, Tensor):  # NumPy has no bfloat16.
        X = X.detach().to("cpu", X.dtype if X.dtype == torch.float64 else torch.float32).numpy()
    if issparse(X):
        raise InputError("Sparse input is not supported. Pass a dense array, as from X.toarray().")
    dtype = getattr(X, "dtype", None)
    numeric = isinstance(dtype, np.dtype) and dtype.kind in "fiub"
    if numeric and len(X.shape) == 2 and 0 not in X.shape:
        return X
    try:
        return check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)
    except ValueError as error:
        raise InputError(f"The vectors must be numbers of shape (rows, width). {error}") from error


def read(X: Any, span: slice) -> np.ndarray:
    """Read a slice of rows, in the narrowest of float32 and float64 that holds them."""
    dtype = np.float32 if np.can_cast(X.dtype, np.float32) else np.float64
    return np.require(np.asarray(X[span]), dtype, ["C", "W"])


def _allocate(rows: int, width: int, dtype: torch.dtype) -> Tensor:
    """Do what `torch.empty` does, but through NumPy, whose huge pages are much faster to fill."""
    size = rows * width * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][:size]  # Rounding can depend on the alignment.
    return torch.from_numpy(aligned).view(dtype).view(rows, width)


class Rows:
    """The distinct rows of a matrix, scaled and centred, in order of first appearance.

    Attributes:
        leaves: (all rows,) which distinct row each row is.
        weights: (distinct rows,) how often each occurs.
    """

    def __init__(
        self, X: Any, scale: str | None, device: torch.device, memory_mb: float | None
    ) -> None:
        self.source, self.device = X, device
        self.width: int = X.shape[1]
        self._budget = (memory_mb or DEFAULT_MEMORY_MB) * MB
        self._held: Tensor | None = None
        # Larger reads than this gain nothing, and fall out of the cache.
        chunks = np.clip(self._budget // (64 * 8 * self.width * CHUNK_ROWS), 1, 4)
        self._read_rows = CHUNK_ROWS * int(chunks)
        digests, self.scaling = survey(self._blocks(), X.shape[0], scale)
        first = first_copies(digests)
        is_first = first == np.arange(len(first))
        self._first, self.leaves = np.flatnonzero(is_first), (is_first.cumsum() - 1)[first]
        self.weights = np.bincount(self.leaves).astype(np.float64)

    def __len__(self) -> int:
        return len(self._first)

    def sample(self, count: int) -> "Rows":
        """Draw that many distinct rows, weighted to stand for all. The `leaves` then mean nothing.

        This is priority sampling (Duffield, Lund and Thorup 2007), so no frequent row is missed.
        """
        if count >= len(self):
            return self
        priority = self.weights / (1 - np.random.default_rng(0).random(len(self)))
        order = np.argsort(-priority)
        drawn, some = np.sort(order[:count]), copy(self)
        some._first, some._held = self._first[drawn], None
        some.weights = np.maximum(self.weights[drawn], priority[order[count]])
        return some

    def places_of(self, sample: "Rows") -> np.ndarray:
        """Say which of the distinct rows a `sample` has."""
        return np.searchsorted(self._first, sample._first)

    def hold_if_room(self, other_bytes: int) -> None:
        """Keep the rows on the device between passes, if they fit beside `other_bytes`."""
        room = self._budget / 2
        if self.device.type not in ("cpu", "mps"):
            room = torch.get_device_module(self.device).mem_get_info(self.device)[0] / 2
        if 4 * len(self) * self.width + other_bytes <= room:
            self._held = self.load(torch.float32, self.device)

    def load(self, dtype: torch.dtype, device: torch.device | str = "cpu") -> Tensor:
        """Read all the distinct rows into one (rows, width) tensor."""
        if torch.device(device).type == "cpu":
            return next(self._stream(dtype, len(self)))[1]
        whole = torch.empty((len(self), self.width), dtype=dtype, device=device)
        for span, tile in self._stream(dtype, distance.tile_rows(self.device)):
            whole[span] = tile
        return whole

    def tiles(self, side: int | None = None) -> Iterator[tuple[slice, Tensor]]:
        """Yield the rows as float32 tiles on the device. A tile is valid until the next comes."""
        side = side or distance.tile_rows(self.device)
        if self._held is not None:
            return ((span, self._held[span]) for span in spans(len(self), side))
        return ((span, tile.to(self.device)) for span, tile in self._stream(torch.float32, side))

    def take(self, indices: np.ndarray) -> Tensor:
        """Read the distinct rows at ascending `indices`, as float32 on the device."""
        parts = []
        for span, tile in self.tiles():
            start, stop = np.searchsorted(indices, (span.start, span.stop))
            parts.append(tile[torch.from_numpy(indices[start:stop] - span.start)])
        return torch.cat(parts)

    def centroids(self, groups: np.ndarray) -> Tensor:
        """Average the rows of each group in float64. `groups` (distinct rows,) counts from 0."""
        sizes = np.bincount(groups, self.weights)
        centroids = torch.zeros((len(sizes), self.width), dtype=torch.float64)
        shares = torch.from_numpy(self.weights / sizes[groups])[:, None]
        for span, tile in self.tiles():
            centroids.index_add_(0, torch.from_numpy(groups[span]), tile.cpu() * shares[span])
        return centroids

    def _blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield every row, in blocks whose edges do not depend on how much is read at once."""
        for span in spans(self.source.shape[0], self._read_rows):
            block = read(self.source, span)
            for part in spans(len(block), CHUNK_ROWS):
                yield span.start + part.start, block[part]

    def _stream(self, dtype: torch.dtype, side: int) -> Iterator[tuple[slice, Tensor]]:
        tile = _allocate(min(side, len(self)), self.width, dtype)
        done = filled = 0
        for start, block in self._blocks():
            low, high = np.searchsorted(self._first, (start, start + len(block)))
            if high - low < len(block):
                block = block[self._first[low:high] - start]
            while len(block):
                part, block = np.split(block, [len(tile) - filled])
                self.scaling.centred(part, out=tile[filled : filled + len(part)])
                filled += len(part)
                if filled == len(tile) or done + filled == len(self):
                    yield slice(done, done + filled), tile[:filled]
                    done, filled = done + filled, 0
