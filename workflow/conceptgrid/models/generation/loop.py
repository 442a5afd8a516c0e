"""The one loop that generates. Rollouts, `predict --generate`, `steer` and samples all use it."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from conceptgrid.models.batches import pad
from conceptgrid.models.forward import Cache
from conceptgrid.models.runtime import Runtime, States


class SlidingWindow(NamedTuple):
    """What the model is given of a text that has grown too long for it."""

    size: int
    opening: int = 0
    """How many of the text's first tokens stay in the window. The rest of it are the latest."""

    @classmethod
    def of(cls, runtime: Runtime) -> "SlidingWindow":
        """Return the model's whole context. It keeps the start token, as a passage's windows do."""
        return cls(runtime.splitter.limit, opening=max(1, runtime.splitter.opening))


class GenerationStep(NamedTuple):
    """One pass of the model. Its tensors are on the model's device."""

    ids: Tensor
    """(prompts, length) the rows so far. This step has added the last column."""
    states: States
    """Those of the positions that this step computed. The last is that of `ids[:, -2]`."""


def generate(
    runtime: Runtime,
    prompts: Sequence[Sequence[int]],
    layers: Collection[int] = (),
    window: SlidingWindow | None = None,
) -> Iterator[GenerationStep]:
    """Continue a batch of prompts greedily, by one token a step, for as long as the caller asks.

    All rows start at the length of the shortest prompt, and a longer one takes its own tokens until
    they run out. So nothing is padded, and each row gets what its prompt would get alone.
    Once the rows outgrow the window, each step reads it anew, because all its positions shift.
    """
    size, opening = window or SlidingWindow.of(runtime)
    given, is_given = (each.to(runtime.model.device) for each in pad(prompts, 0))
    ids = given[:, : min(map(len, prompts))]
    cache = Cache() if ids.shape[1] < size else None
    for position in count(ids.shape[1]):
        context = ids
        if position > size:
            latest = ids[:, position - size + opening :]
            context, cache = torch.cat([ids[:, :opening], latest], dim=1), None
        tokens, states = runtime.next_tokens(context, layers, cache)
        if position < given.shape[1]:
            tokens = torch.where(is_given[:, position].bool(), given[:, position], tokens)
        ids = torch.cat([ids, tokens[:, None]], dim=1)
        yield GenerationStep(ids, states)
