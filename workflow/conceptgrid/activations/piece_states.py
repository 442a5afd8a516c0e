"""The store that holds a state for each piece of the probes' texts: how it is filled and read.

Concepts take their rows from it, so that the model reads each text once. If they want the earlier
turns of conversations, which probes do not read, those states go to stores of their own in a
folder `context-KEY` beside the others.
"""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from conceptgrid.activations.filling import Appender, layout
from conceptgrid.activations.stored import PIECES_IN_A_PART, layer_path
from conceptgrid.activations.stored_texts import Examples
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.text.inputs import Encoded, ModelInput, Tokenised
from conceptgrid.models.text.pieces import Splitter
from conceptgrid.store.arrays import ArrayWriter, SelectedRows, StoredArray
from conceptgrid.store.atomic import partial_path, require_space, resumable

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

_IDS_AT_ONCE = 16 * PIECES_IN_A_PART


class KeptContext(NamedTuple):
    """Says which texts keep the states of their context, and in which layers."""

    texts: list[int]
    layers: list[int]


def fill_piece_states(
    output: Path,
    runtime: "Runtime",
    examples: Examples,
    layers: Sequence[int],
    context: KeptContext,
    attributes: Mapping[str, Any],
) -> None:
    """Write a (pieces, width) store for each layer. The model reads each window once."""
    widths, pieces = runtime.widths(layers), int(examples.bounds[-1])
    context_sizes = examples.context_sizes(context.texts)
    if not partial_path(output).exists():  # So that a refusal leaves nothing behind.
        require_space(output, 4 * pieces * sum(widths.values()))

    def writers(folder: Path, rows: int, layers: Sequence[int]) -> list[ArrayWriter]:
        sizes = layout((rows, widths[layers[0]]), PIECES_IN_A_PART)
        return [ArrayWriter(layer_path(folder, n), (rows, widths[n]), *sizes) for n in layers]

    with resumable(output) as folder:
        beside = folder / f"context-{fingerprint(*context)}"
        for other in set(folder.glob("context-*")) - {beside}:  # Of an attempt with other concepts.
            shutil.rmtree(other)
        own, more = writers(folder, pieces, layers), []
        stores = [(Appender(own, "pieces"), layers, False)]
        if context_sizes.any():
            more = writers(beside, int(context_sizes.sum()), context.layers)
            stores.append((Appender(more, "pieces of context"), context.layers, True))
        for encoded, in_context in _groups(examples, runtime.splitter, context_sizes):
            rows = [np.flatnonzero(in_context == is_context) for *_, is_context in stores]
            due = any(store.lacks(len(n)) for (store, *_), n in zip(stores, rows, strict=True))
            states = runtime.vectors(encoded, layers) if due else {}
            for (store, kept, _), some in zip(stores, rows, strict=True):
                store.append(len(some), [states[n][some] for n in kept if due])
        for writer in own:
            writer.finish("features", attributes)
        for writer in more:
            writer.finish("features", {"texts": context.texts})


def _groups(
    examples: Examples, splitter: Splitter, context_sizes: np.ndarray
) -> Iterator[tuple[Encoded, np.ndarray]]:
    """Yield the inputs in groups of bounded size, each with a (pieces,) mask of the context's.

    The groups do not depend on what is written already, so a resumed job gives the same values.
    """
    inputs, in_context, ids = list[ModelInput](), list[bool](), 0
    for text, size in enumerate(context_sizes.tolist()):
        tokens, read = examples.passage(splitter, text)
        wanted = range(read.start - size, read.stop)
        for window in tokens.windows(wanted, 0, splitter.limit, splitter.causal):
            first = len(in_context)
            in_context += (piece < size for piece in window.pieces)
            inputs.append(replace(window, pieces=range(first, len(in_context))))
            ids += len(window.ids)
            if len(in_context) >= PIECES_IN_A_PART or ids >= _IDS_AT_ONCE:
                yield Encoded(inputs, np.ones(len(in_context), np.int64)), np.array(in_context)
                inputs, in_context, ids = [], [], 0
    if inputs:
        yield Encoded(inputs, np.ones(len(in_context), np.int64)), np.array(in_context)


class StoredStates:
    """The states that finished passes over one set of examples hold, found by their input ids.

    The rows of the pieces that probes read come first, and those of any context follow.
    """

    def __init__(self, examples: Examples, splitter: Splitter, folders: Mapping[int, Path]) -> None:
        """`folders` gives the pass that holds each of the layers."""
        self._bounds = examples.bounds
        self._own = {n: StoredArray(layer_path(at, n), "features", at) for n, at in folders.items()}
        self._texts: dict[bytes, tuple[int, range]] = {}
        for text in range(len(examples)):
            tokens, read = examples.passage(splitter, text)
            self._texts.setdefault(tokens.digest(), (text, read))
        self._contexts = {
            layer: StoredArray(path, "features", folder)
            for layer, folder in folders.items()
            for path in folder.glob(str(layer_path(Path("context-*"), layer)))
        }
        # Passes of different runs may have kept the contexts of different texts.
        lists = [each.attributes["texts"] for each in self._contexts.values()]
        agree = len(lists) == len(folders) and all(each == lists[0] for each in lists)
        sizes = examples.context_sizes(lists[0] if agree else [])
        self._context_bounds = self._bounds[-1] + np.concatenate([[0], np.cumsum(sizes)])

    @property
    def widths(self) -> dict[int, int]:
        return {layer: array.shape[1] for layer, array in self._own.items()}

    @property
    def device(self) -> str:
        """The kind of device that computed the states."""
        return next(iter(self._own.values())).attributes["device"]

    def rows(self, tokens: Tokenised, positions: np.ndarray) -> np.ndarray | None:
        """Return the rows of some ascending positions of a passage, or None if one is not held."""
        if (found := self._texts.get(tokens.digest())) is None:
            return None
        text, read = found
        start, stop = self._context_bounds[text : text + 2]
        if positions[0] < read.start - (stop - start) or positions[-1] >= read.stop:
            return None
        own = self._bounds[text] + positions - read.start
        return np.where(positions < read.start, start + positions, own)

    def read(self, layer: int, rows: np.ndarray) -> np.ndarray:
        """Return the (rows, width) states in one layer. The rows may come in any order."""
        ascending, order = np.unique(rows, return_inverse=True)
        own, context = np.split(ascending, [np.searchsorted(ascending, self._bounds[-1])])
        states = SelectedRows(self._own[layer], own)[:]
        if len(context):
            more = SelectedRows(self._contexts[layer], context - self._bounds[-1])[:]
            states = np.concatenate([states, more])
        return states[order]
