"""Adding a direction to a layer while a model writes: one of ours, or the user's own."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.errors import InputError
from conceptgrid.interventions.directions import Geometry, probe_direction
from conceptgrid.models.forward import CACHE_NAMES, Cache, Traits, editing, forward
from conceptgrid.models.loading.checkpoints import load_tokenizer
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.shape import read_shape
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.pieces import Sentences
from conceptgrid.models.user_model import INSPECTING, UNCOMPILED, trying
from conceptgrid.probes.stored import Probe

_RECURRENT = ("state", "cache_params")
_PROMPT_WORDS, _WRITTEN, _GUESSES = 3, 16, 6
# A probe does not record its layer's median norm, so that is measured on this.
_ORDINARY = (
    "The train was late again, so we walked to the office and talked about the weather. She said "
    "that her brother had found a new job in the city, but he would not start until next month."
)


@dataclass(frozen=True)
class SteeringVector:
    """A direction in a layer of the model `source`."""

    source: ModelSource
    layer: int
    direction: np.ndarray
    depth: int
    norm: float | None = None

    @classmethod
    def of_concept(
        cls, found: FittedConcepts, concept: int, remote_code: bool = False
    ) -> "SteeringVector":
        source, geometry = found.source(remote_code), Geometry.of(found)
        depth = found.stored.attributes.get("depth") or _depth(source)
        return cls(source, found.layer, geometry.direction(concept), depth, geometry.norm)

    @classmethod
    def of_probe(cls, probe: Probe, source: ModelSource, label: str | None) -> "SteeringVector":
        direction = probe_direction(probe, label)
        assert probe.recipe
        return cls(source, probe.recipe.layers[0], direction, _depth(source))

    @contextmanager
    def steering(self, model: Any, strength: float) -> Iterator[None]:
        """For any transformers model of this shape. It runs uncompiled, and is left as it was."""
        if not (isinstance(strength, Real) and math.isfinite(strength)):
            raise InputError(f"The strength is {strength!r}. Give a number, such as 0.5.")
        with trying(model, self.source.site) as (model, traits):
            shift = self._try(model, traits, strength)
        with UNCOMPILED, shifting(traits, self.layer, shift):
            yield

    def _try(self, model: Any, traits: Traits, strength: float) -> Tensor:
        ids, layer = torch.arange(5, 11)[None], min(self.layer, traits.depth)
        if self.norm is None:
            ids = torch.tensor([load_tokenizer(self.source)(_ORDINARY)["input_ids"][:40]])
            ids %= len(model.get_input_embeddings().weight)
        state = forward(model, traits, ids, None, [layer])[0][layer].float()
        if (traits.depth, state.shape[-1]) != (self.depth, len(self.direction)):
            raise InputError(
                f"This direction is of {self.source.name!r}, with {self.depth} layers that are "
                f"{len(self.direction)} wide. The model to steer has {traits.depth} that are "
                f"{state.shape[-1]} wide. Use the same model, or one that was tuned from it."
            )
        norm = self.norm or state.norm(dim=-1).median().item()
        shift = torch.from_numpy(self.direction) * (strength * norm)
        with shifting(traits, self.layer, shift):
            last = forward(model, traits, ids, None, [traits.depth])[0][traits.depth]
        if not (last.isfinite().all() and shift.to(last.dtype).norm().isfinite()):
            raise InputError(f"At strength {strength:g} the model gives NaN or infinity. Lower it.")
        return shift


def _depth(source: ModelSource) -> int:
    return read_shape(source.whole().config_file()).depth


@contextmanager
def shifting(traits: Traits, layer: int, shift: Tensor) -> Iterator[None]:
    """Add `shift`, (width,) or (batch, 1, width), at every position but each row's first."""
    own, inspecting = threading.local(), INSPECTING.get()

    def note(_module: Any, _args: tuple, kwargs: dict[str, Any]) -> None:
        cache = next((kwargs[name] for name in CACHE_NAMES if kwargs.get(name) is not None), None)
        told = isinstance(kwargs.get("position_ids"), Tensor)
        own.call = kwargs | {
            "cached": None if told or cache is None else int(cache.get_seq_length())
        }

    def edit(state: Tensor) -> Tensor:
        if INSPECTING.get() and not inspecting:
            return state
        later = _later(own.call, state.shape[1])
        return state + shift.to(state) * later[..., None].to(state.device)

    with (
        editing(traits, {layer: edit}),
        traits.top.register_forward_pre_hook(note, with_kwargs=True),
    ):
        yield


def _later(call: dict[str, Any], count: int) -> Tensor:
    """(batch or 1, count) which of the pieces that a call reads are not the first of their row."""
    mask, positions = call.get("attention_mask"), call.get("position_ids")
    if isinstance(mask, Tensor) and mask.ndim == 2:
        # Under a static cache, some models' masks go on to the end of the cache.
        used = mask.any(0).flip(0).cumsum(0).count_nonzero()
        columns = (used - count).clamp(min=0) + torch.arange(count, device=mask.device)
        return (mask.cumsum(1) > 1)[:, columns]
    if isinstance(positions, Tensor):  # A model for images has them for each of several axes.
        return positions.flatten(0, -2)[: positions.shape[-2], -count:] > 0
    if call["cached"] is None:  # A lone piece follows those that a recurrent model holds.
        resumed = count == 1 and any(call.get(name) is not None for name in _RECURRENT)
    else:
        resumed = call["cached"] > 0
    return (torch.arange(count) > 0)[None] | resumed


def write_on(runtime: Runtime, ids: list[int], count: int, rows: int = 1) -> list[str]:
    """The greedy continuation in each of `rows` copies, which an edit may tell apart."""
    tokenizer, given, cache = runtime.splitter.tokenizer, torch.tensor([ids] * rows), Cache()
    written: list[list[int]] = [[] for _ in range(rows)]
    going = [True] * rows
    while any(going) and given.shape[1] < min(len(ids) + count, runtime.splitter.limit):
        following = runtime.following(given, cache=cache)[0].cpu()
        given = torch.cat([given, following[:, None]], 1)
        for row, piece in enumerate(following.tolist()):
            going[row] &= piece not in runtime.ends
            if going[row]:
                written[row].append(piece)
    # A piece alone may lose its leading space.
    start = len(tokenizer.decode(ids, clean_up_tokenization_spaces=False))
    return [
        tokenizer.decode(ids + own, clean_up_tokenization_spaces=False)[start:] for own in written
    ]


def samples(
    runtime: Runtime, sentences: Sentences, layer: int, shifts: Tensor
) -> list[dict[str, str]]:
    """For each shift, what the model makes of one held-out prompt without it and with it."""
    tokenizer, rows = runtime.splitter.tokenizer, len(shifts) + 1
    words = list(min(sentences, key=lambda each: abs(len(each) - 8)))[:20]
    shifts = torch.cat([torch.zeros_like(shifts[:1]), shifts])[:, None]
    labels = runtime.model.config.id2label if hasattr(runtime, "tag") else None
    with shifting(runtime.traits, layer, shifts):
        if runtime.traits.causal and not labels:
            words = words[:_PROMPT_WORDS]
            own = runtime.encode([words]).inputs[0]
            texts = write_on(runtime, own.ids[: own.positions[-1] + 1], _WRITTEN, rows)
        else:
            encoded = runtime.encode([words])
            own = encoded.inputs[0]
            at = own.positions[len(own.positions) // 2]
            word, ids = encoded.rows[at - own.positions[0]], torch.tensor([own.ids] * rows)
            if not labels:
                ids[:, at] = tokenizer.mask_token_id
            with torch.no_grad():
                logits = runtime.logits(ids, torch.ones_like(ids))
            if logits.shape[1] > 1:
                words[word] = f"[{words[word]}]"
            best = logits[:, min(at, logits.shape[1] - 1)].argsort(1, descending=True)
            name = labels.get if labels else lambda piece: tokenizer.decode(piece).strip()
            texts = [
                " · ".join(map(name, row)) for row in best[:, : 1 if labels else _GUESSES].tolist()
            ]
    return [{"prompt": " ".join(words), "plain": texts[0], "steered": each} for each in texts[1:]]
