"""Trains a TopK autoencoder on a stream of rows, through a shuffling buffer.

The buffer is filled, mixed and used up, again and again. So a checkpoint between two fillings needs
only the weights and the place in the stream.
"""

import json
import logging
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import torch
import xxhash
from torch import Tensor

from conceptgrid.cluster.budget import buffer_rows, stream_batch
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps import topk
from conceptgrid.cluster.survey import LARGEST_VALUE
from conceptgrid.cluster.twins.tiles import held
from conceptgrid.errors import InputError
from conceptgrid.progress import Progress
from conceptgrid.store.atomic import atomic
from conceptgrid.store.formats import check_format, stamp
from conceptgrid.store.tensors import read_tensors

log = logging.getLogger(__name__)

Blocks = Iterable[Any] | Callable[[int], Iterable[Any]]
"""(rows, width) arrays or tensors, or a function that yields them from the block of a number on."""

CHECKPOINT_SECONDS = 300.0
# Beyond this many steps, the rate falls with their root, as is usual for noisy gradients.
RATE, FULL_RATE_STEPS = 0.1, 4000
# A long stream has room for rare latents, so one may be silent for this share of it.
SILENT_SHARE, MOST_SILENT_ROWS = 0.05, 10_000_000


class StreamSettings(NamedTuple):
    latents: int
    active: int
    rows: int
    """How many rows of the stream are trained on."""
    seed: int


class StreamPlace(NamedTuple):
    block: int = 0
    row: int = 0
    """How many of that block's rows are used."""
    total: int = 0
    """How many rows of the whole stream are used."""


def train(
    sample: Rows, blocks: Blocks, settings: StreamSettings, checkpoint: Path | None
) -> list[np.ndarray]:
    """Return the encoder, its bias, the decoder and the centre, in the sample's scaled space."""
    space, device = sample.scaling.space, sample.device
    about = settings._asdict() | {"sample": xxhash.xxh3_64_hexdigest(space.centre.tobytes())}
    if checkpoint and checkpoint.exists():
        trainer, place = read_checkpoint(checkpoint, about, device)
        log.info(f"Going on from the checkpoint after {place.total:,} of {settings.rows:,} rows")
    else:
        trainer, place = _start(sample, settings), StreamPlace()
    batch = stream_batch(settings.rows)
    schedule = _schedule(settings, batch)
    centre, deviation = (torch.from_numpy(x).to(device) for x in (space.centre, space.deviation))
    buffer = torch.empty((buffer_rows(settings.rows, sample.width), sample.width), device=device)
    progress, saved = Progress("Autoencoder", settings.rows - place.total, "rows"), time.monotonic()
    for filled, reached in fillings(buffer, blocks, place, settings.rows):
        order = np.random.default_rng([settings.seed, reached.total]).permutation(len(filled))
        filled.sub_(centre).div_(deviation)
        for rows in torch.from_numpy(order).to(device).split(batch):
            trainer.step(filled.index_select(0, rows), schedule)
            progress.advance(len(rows))
        # A stream that has ended too early may be mended, and then fills the buffer again.
        if (
            checkpoint
            and len(filled) == len(buffer)
            and time.monotonic() - saved >= CHECKPOINT_SECONDS
        ):
            write_checkpoint(checkpoint, trainer, about | {"place": reached})
            saved = time.monotonic()
    return trainer.weights()


def _schedule(settings: StreamSettings, batch: int) -> topk.Schedule:
    steps = math.ceil(settings.rows / batch)
    rate = RATE * min(1, FULL_RATE_STEPS / steps) ** 0.5
    silent = int(min(SILENT_SHARE * settings.rows, MOST_SILENT_ROWS))
    patience = max(topk.PATIENCE * settings.latents // settings.active, silent)
    return topk.Schedule(steps, rate, patience)


def _start(sample: Rows, settings: StreamSettings) -> topk.Trainer:
    rng = np.random.default_rng(settings.seed)
    rows = topk.starting_sample(sample, settings.latents, rng)
    if (lacking := settings.latents - len(rows)) > 0:
        # Copies of one row would be active together, so the other latents start between two rows.
        first, second = torch.from_numpy(rng.integers(len(rows), size=(2, lacking)))
        rows = torch.cat([rows, (rows[first] - rows[second]) / 2**0.5])
    return topk.Trainer.start(rows, settings.latents, settings.active, rng)


def fillings(
    buffer: Tensor, blocks: Blocks, start: StreamPlace, stop: int
) -> Iterator[tuple[Tensor, StreamPlace]]:
    """Fill the (rows, width) buffer again and again, until `stop` rows of the stream are used.

    It yields the filled part, which is short only at the end, and the place that follows it.
    """
    if start.total == stop:
        return
    given = blocks(start.block) if callable(blocks) else islice(blocks, start.block, None)
    place, filled = start, 0
    for number, each in enumerate(given, start.block):
        block = _checked(each, number, buffer)
        row = start.row if number == start.block else 0
        while row < len(block):
            count = min(len(block) - row, len(buffer) - filled, stop - place.total)
            buffer[filled : filled + count] = block[row : row + count]
            row, filled = row + count, filled + count
            place = StreamPlace(number, row, place.total + count)
            if filled == len(buffer) or place.total == stop:
                yield buffer[:filled], place
                filled = 0
            if place.total == stop:
                return
    if not place.total:
        raise InputError("The stream has no rows. If it is a generator, it may be used up.")
    warnings.warn(
        f"The stream ended after {place.total:,} of {stop:,} rows, while the steps were still "
        "large. Training gives a better autoencoder if n_rows is right.",
        stacklevel=4,
    )
    if filled:
        yield buffer[:filled], place


def _checked(given: Any, number: int, buffer: Tensor) -> Tensor:
    block = given if isinstance(given, Tensor) else held(given, buffer.device)
    if block.shape[1:] != buffer.shape[1:]:
        raise InputError(
            f"Block {number} of the stream (counting from 0) has the shape {tuple(block.shape)}. "
            f"Give blocks of shape (rows, {buffer.shape[1]}), as wide as the sample."
        )
    if len(block) and not all(abs(float(x)) < LARGEST_VALUE for x in block.aminmax()):
        raise InputError(
            f"Block {number} of the stream (counting from 0) holds NaN, infinity or a value beyond "
            f"{LARGEST_VALUE:.0e}. If a model overflowed in half precision, run it in float32."
        )
    return block


def write_checkpoint(path: Path, trainer: topk.Trainer, about: dict[str, Any]) -> None:
    described = {"conceptgrid": json.dumps(stamp("checkpoint") | about)}
    with atomic(path) as scratch:  # `write_tensors` would hold a second copy of all the arrays.
        safetensors.numpy.save_file(trainer.save(), scratch, described)


def read_checkpoint(
    path: Path, about: dict[str, Any], device: torch.device
) -> tuple[topk.Trainer, StreamPlace]:
    arrays, found = read_tensors(path)
    check_format("checkpoint", found, path)
    if other := [key for key, value in about.items() if found[key] != value]:
        raise InputError(
            f"{path} is the checkpoint of another training, which differs in its "
            f"{' and '.join(other)}. Remove it, or name another file."
        )
    return topk.Trainer.load(arrays, about["active"], device), StreamPlace(*found["place"])
