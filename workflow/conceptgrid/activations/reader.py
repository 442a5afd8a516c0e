"""A text's features by a recipe. Stores and prediction share this, so they cannot differ."""

from collections.abc import Sequence

import numpy as np

from conceptgrid.activations.recipe import Recipe, pool
from conceptgrid.activations.rollout import rollout
from conceptgrid.corpus.content import Content
from conceptgrid.models.products import fuse_gelu
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.source import ModelSource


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
