"""Finds the latents that are active in training, where a near tie may fall either way."""

import math

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.twins.tiles import largest, row_blocks
from conceptgrid.models.products import linear


def strongest_columns(x: Tensor, weights: Tensor, bias: Tensor, count: int) -> Tensor:
    """Find the (rows, count) columns with about the largest entries of x @ weights.T + bias.

    The product is taken a tile at a time, and in bfloat16 where the device has that.
    """
    if _has_bfloat16(x):
        x, weights, bias = x.bfloat16(), weights.bfloat16(), bias.bfloat16()
    # Small results in a list would lodge in the freed tiles, and the heap would grow with the rows.
    found = torch.empty((len(x), count), dtype=torch.long, device=x.device)
    for part, own in zip(row_blocks(x, weights), row_blocks(found, weights), strict=True):
        own.copy_(_in_tile(linear(part, weights, bias), count))
    return found


def _has_bfloat16(x: Tensor) -> bool:
    return torch.cpu._is_avx512_bf16_supported() if x.is_cpu else not x.is_mps


def _in_tile(tile: Tensor, count: int) -> Tensor:
    """Search as `largest` does, among the groups of columns that have the largest maxima."""
    rows, columns = tile.shape
    size = math.gcd(columns, 2 ** int(math.log2(columns / count) / 2))
    if size < 4 or not tile.is_cpu:
        return largest(tile, count)[1]
    groups = columns // size
    best = _by_partition(tile.view(rows, size, groups).amax(dim=1), count)
    members = (best[:, None, :] + torch.arange(0, columns, groups)[:, None]).flatten(1)
    return members.gather(1, _by_partition(tile.gather(1, members), count))


def _by_partition(values: Tensor, count: int) -> Tensor:
    """Return the columns of each row's largest values, which it overwrites.

    NumPy partitions values several times as fast as `topk` or `argpartition` finds their places.
    So each value carries its column in its last bits.
    """
    keys, last_bits = values.float().numpy().view(np.int32), 2 ** values.shape[1].bit_length() - 1
    keys &= ~last_bits
    keys |= np.arange(keys.shape[1], dtype=np.int32)
    keys.view(np.float32).partition(-count, axis=1)
    return torch.from_numpy(keys[:, -count:] & last_bits).long()
