"""A text's features by a recipe. Stores and prediction share this, so they cannot differ."""

from collections.abc import Sequence

import numpy as np
import torch

from conceptgrid.activations.recipe import Recipe, pool
from conceptgrid.activations.rollout import rollout
from conceptgrid.corpus.content import Content
from conceptgrid.models.forward import Cache
from conceptgrid.models.products import fuse_gelu
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource


def load_reader(source: ModelSource, writes: bool = False, deepest: int | None = None) -> Runtime:
    runtime = Runtime.writer(source) if writes else Runtime.load(source, deepest=deepest)
    fuse_gelu(runtime.model)
    return runtime


def read_features(runtime: Runtime, texts: Sequence[Content], recipe: Recipe) -> list[np.ndarray]:
    """For each text, (rows, width)."""
    cut = runtime.splitter.cut(texts, recipe.view)
    ids, frames = [each.ids for each in cut], [each.frame for each in cut]
    if recipe.window:
        return list(rollout(runtime, ids, recipe))
    (states,) = runtime.vectors(runtime.splitter.texts(ids, frames), recipe.layers).values()
    ends = np.cumsum(list(map(len, ids)))
    return [pool(pieces, recipe.kind) for pieces in np.split(states, ends[:-1])]


class GrowingText:
    """The features of one text, again and again as it grows. Only its new pieces are computed."""

    def __init__(self, runtime: Runtime, recipe: Recipe) -> None:
        self._runtime, self._recipe = runtime, recipe
        self._ids: list[int] = []
        self._cache, self._states = Cache(), list[np.ndarray]()

    def __call__(self, text: Content) -> np.ndarray:
        runtime, recipe = self._runtime, self._recipe
        if recipe.window:
            return read_features(runtime, [text], recipe)[0]
        (pieces,) = runtime.splitter.cut([text], recipe.view)
        ids = pieces.frame.context + pieces.ids
        # A new piece can change how the text before it is split.
        if ids != self._ids:
            if ids[: len(self._ids)] != self._ids or not self._cache.length:
                self._cache, self._states = Cache(), []
            states = runtime.states(torch.tensor([ids]), None, recipe.layers, cache=self._cache)
            self._states.append(states[recipe.layers[0]][0].float().cpu().numpy())
            self._ids = ids
        return pool(np.concatenate(self._states)[-len(pieces.ids) :], recipe.kind)
