"""A language model as probes use it. Training and prediction share it, so they cannot differ."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from conceptgrid.activations.recipe import Recipe, View
from conceptgrid.activations.rollout import require_causal, rollout
from conceptgrid.errors import InputError
from conceptgrid.models.forward import hidden_states, input_limit
from conceptgrid.models.loading import load_model, load_tokenizer
from conceptgrid.models.source import ModelSource
from conceptgrid.probes.features import Texts, pool
from conceptgrid.probes.pieces import TextEncoder
from conceptgrid.probes.states import piece_states


class Reader:
    def __init__(self, source: ModelSource, writes: bool = False) -> None:
        """A model that `writes` is loaded with its language-model head."""
        self._source, self._writes = source, writes
        self.tokenizer = load_tokenizer(source)
        self._encoders: dict[View, TextEncoder] = {}

    @cached_property
    def model(self) -> Any:
        if not self._writes:
            return _fuse_gelu(load_model(self._source))
        try:
            model = load_model(self._source, "causal")
        except InputError:  # The plainer cause, if it is the cause.
            require_causal(load_model(self._source), self._source.name)
            raise
        require_causal(model, self._source.name)
        return _fuse_gelu(model)

    @cached_property
    def limit(self) -> int:
        """How many pieces the model takes at once. Found without loading its weights."""
        from transformers import AutoConfig, AutoModel

        trust = self._source.remote_code
        try:
            config = AutoConfig.from_pretrained(self._source.folder(), trust_remote_code=trust)
            with torch.device("meta"):
                model = AutoModel.from_config(config, trust_remote_code=trust)
        except (ValueError, RuntimeError):  # Loading it in earnest works, or says what is wrong.
            model = self.model
        return input_limit(model, self.tokenizer)

    def encoder(self, view: View) -> TextEncoder:
        if view not in self._encoders:
            self._encoders[view] = TextEncoder(self.tokenizer, self.limit, view)
        return self._encoders[view]

    def widths(self, layers: Collection[int]) -> dict[int, int]:
        ids = torch.zeros((1, 4), dtype=torch.long)
        try:
            states = hidden_states(self.model, ids, torch.ones_like(ids), layers)
        except (IndexError, KeyError):
            raise InputError(f"Model {self._source.name!r} has no layer {max(layers)}.") from None
        return {layer: values.shape[-1] for layer, values in states.items()}

    def features(self, texts: Sequence[str], recipe: Recipe) -> Texts:
        encoder = self.encoder(recipe.view)
        ids = [pieces.ids for pieces in encoder.encode(texts)]
        if recipe.window:
            return list(rollout(self.model, ids, recipe))
        (states,) = piece_states(self.model, encoder, ids, recipe.layers).values()
        return [pool(np.asarray(pieces), recipe.kind) for pieces in states]


def _fuse_gelu(model: Any) -> Any:
    """GPT-2 spells its activation out in eight passes over memory; PyTorch has it as one."""
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child).__name__ == "NewGELUActivation":
                setattr(module, name, torch.nn.GELU(approximate="tanh"))
    return model
