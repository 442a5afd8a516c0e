"""Batches of inputs of similar length, so that little work is spent on padding."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

log = logging.getLogger(__name__)

T = TypeVar("T")


def piece_budget(device: torch.device) -> int:
    """Return how many pieces a batch holds. On a CPU, more only add padding and cache misses."""
    return 1024 if device.type == "cpu" else 8192


def length_batches(
    lengths: Sequence[int], budget: int, equal_lengths: bool = False
) -> list[list[int]]:
    """Group indices into batches of at most `budget` pieces after padding, longest first.

    An input above the budget gets a batch to itself. Equal lengths keep their order.
    """
    batches: list[list[int]] = []
    longest = padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        padding += longest - lengths[index]
        allowed_padding = 0 if equal_lengths else budget // 16
        if batches and (len(batches[-1]) + 1) * longest <= budget and padding <= allowed_padding:
            batches[-1].append(index)
        else:
            batches.append([index])
            longest, padding = lengths[index], 0
    return batches


def pad(inputs: Sequence[Sequence[int]], value: int) -> tuple[Tensor, Tensor]:
    """Return the (inputs, longest) ids and attention mask. Padding on the right keeps positions."""
    lengths = np.array([len(row) for row in inputs])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, value, np.int64)
    ids[mask] = np.fromiter(chain.from_iterable(inputs), np.int64)
    return torch.from_numpy(ids), torch.from_numpy(mask).long()


def run_batches(
    run: Callable[[list[int]], T], batches: Iterable[list[int]]
) -> Iterator[tuple[list[int], T]]:
    """Yield each batch with its result. One that exhausts the GPU's memory is run as two halves."""
    for batch in batches:
        try:
            result = run(batch)
        except RuntimeError as error:
            # MPS raises a plain RuntimeError.
            exhausted = isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
            if not exhausted or len(batch) == 1:
                raise
        else:
            yield batch, result
            continue
        # This is outside the handler, whose traceback would keep the failed batch's tensors alive.
        log.info(f"Out of GPU memory with {len(batch)} inputs; halving the batch")
        yield from run_batches(run, [batch[: len(batch) // 2], batch[len(batch) // 2 :]])
