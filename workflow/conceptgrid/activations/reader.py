"""Computes the features of new texts by a recipe, from the same windows as a study's stores."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from conceptgrid.activations.recipe import Recipe, pool
from conceptgrid.activations.rollout import rollout
from conceptgrid.models.generation.growing import GrowingInput
from conceptgrid.models.products import fuse_gelu
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.inputs import ModelInput
from conceptgrid.models.text.views import Pieces


def load_reader(source: ModelSource, writes: bool = False, deepest: int | None = None) -> Runtime:
    """Load a model to read features with. If it `writes`, it gets its language-model head."""
    runtime = Runtime.writer(source) if writes else Runtime.load(source, deepest=deepest)
    fuse_gelu(runtime.model)
    return runtime


def features_of(runtime: Runtime, texts: Sequence[Pieces], recipe: Recipe) -> list[np.ndarray]:
    """Return the (rows, width) features of texts that are cut by the recipe's view."""
    if recipe.window:
        return list(rollout(runtime, [text.ids for text in texts], recipe))
    return [_pooled(windows, recipe.kind) for windows in window_states(runtime, texts, recipe)]


def window_states(
    runtime: Runtime, texts: Sequence[Pieces], recipe: Recipe
) -> Iterator[Iterator[np.ndarray]]:
    """For each text, yield an iterator over the (pieces, width) states of its windows.

    Only a few windows are in memory at a time, so each iterator must be used up before the next.
    """
    windows = [_windows(runtime, text, recipe) for text in texts]
    states = runtime.piece_states(chain.from_iterable(windows), recipe.layers[0])
    return (islice(states, len(own)) for own in windows)


class GrowingText:
    """Gives the features of one text again and again as it grows, and reads only what changed."""

    def __init__(self, runtime: Runtime, recipe: Recipe) -> None:
        self._runtime, self._recipe = runtime, recipe
        self._last_window = GrowingInput(runtime, recipe.layers[0])
        self._earlier: list[tuple[ModelInput, np.ndarray]] = []
        """The windows before the last one, each with its pooled states."""

    def __call__(self, text: Pieces) -> np.ndarray:
        """Return what `features_of` gives for the text so far."""
        runtime, recipe = self._runtime, self._recipe
        if recipe.window:
            return features_of(runtime, [text], recipe)[0]
        *earlier, last = windows = _windows(runtime, text, recipe)
        while [window for window, _ in self._earlier] != earlier[: len(self._earlier)]:
            self._earlier.pop()
        new = earlier[len(self._earlier) :]
        for window, states in zip(new, runtime.piece_states(new, recipe.layers[0]), strict=True):
            self._earlier.append((window, pool(states, recipe.kind)))
        pooled = [each for _, each in self._earlier]
        pooled.append(pool(self._last_window.states(last), recipe.kind))
        return _merged(pooled, [len(each.positions) for each in windows], recipe.kind)


def _windows(runtime: Runtime, pieces: Pieces, recipe: Recipe) -> list[ModelInput]:
    windows = runtime.splitter.texts([pieces.ids], [pieces.frame]).inputs
    return windows[-1:] if recipe.kind == "last" else windows


def _pooled(windows: Iterable[np.ndarray], kind: str) -> np.ndarray:
    """Pool the (pieces, width) states of a text's windows, one window at a time."""
    pooled, counts = zip(*((pool(states, kind), len(states)) for states in windows), strict=True)
    return _merged(pooled, counts, kind)


def _merged(pooled: Sequence[np.ndarray], counts: Sequence[int], kind: str) -> np.ndarray:
    """Return a text's features from those of its windows, which have `counts` pieces."""
    rows = np.concatenate(pooled)
    if kind == "mean":
        return np.average(rows, axis=0, weights=counts, keepdims=True).astype(np.float32)
    return pool(rows, kind)
