"""What the twins share: the (rows, units) tiles of a product, and the largest values in them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from conceptgrid.models.devices import full_precision

# A tile has at most this many values, unless that would leave it too few rows to multiply quickly.
_CPU_VALUES, _GPU_VALUES, _FEWEST_ROWS = 2**22, 2**27, 256


def held(array: np.ndarray, device: torch.device, dtype: type = np.float32) -> Tensor:
    """Put an array on the device. On the CPU it is shared, and not copied."""
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device)


@contextmanager
def precision_for(dtype: torch.dtype) -> Iterator[None]:
    """Within it, products of float32 are as exact as the states of a model of this `dtype`.

    After a model of 16 bits, CUDA may use TF32, which keeps as many digits as float16. In float32
    proper, a large dictionary would take as long as the model.
    """
    with full_precision():  # It restores the setting.
        if dtype.itemsize < 4:
            torch.backends.cuda.matmul.fp32_precision = "tf32"
        yield


def row_blocks(vectors: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
    """Cut (rows, width) vectors so that a block's product with (units, width) weights is a tile."""
    values = _CPU_VALUES if weights.is_cpu else _GPU_VALUES
    return vectors.split(max(_FEWEST_ROWS, values // max(weights.shape)))


def largest(tile: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the (rows, count) values and columns of each row's largest entries, descending.

    They lie in the `count` groups of columns that have the largest maxima. So one quick pass finds
    those, and `topk`, which is far slower, sees only a small part of the tile.
    """
    rows, columns = tile.shape
    size = math.gcd(columns, 2 ** int(math.log2(columns / count) / 2))
    if size < 4:
        return tile.topk(count)
    groups = columns // size
    best = tile.view(rows, size, groups).amax(dim=1).topk(count, sorted=False).indices
    members = (best[:, :, None] + torch.arange(0, columns, groups, device=tile.device)).flatten(1)
    values, places = tile.gather(1, members).topk(count)
    return values, members.gather(1, places)


def on_host(blocks: list[tuple[Tensor, ...]]) -> list[np.ndarray]:
    """Join each result of all blocks. Until here, a GPU need not have finished any of them."""
    return [torch.cat(each).cpu().numpy() for each in zip(*blocks, strict=True)]
