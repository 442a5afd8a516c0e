"""A classifier's answer for one passage, as a function of edits of one layer."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from conceptgrid.activations.reader import features_of
from conceptgrid.activations.recipe import pool
from conceptgrid.corpus.content import Content, spelled
from conceptgrid.corpus.words.table import Spans, Words
from conceptgrid.models.batches import piece_budget
from conceptgrid.models.editing.resuming import Resumer
from conceptgrid.models.forward import Edit
from conceptgrid.models.runtime import Runtime
from conceptgrid.probes.stored import Probe
from conceptgrid.tuning.task_model import TaskModel
from conceptgrid.tuning.windows import Window, whole_passages

log = logging.getLogger(__name__)

_LEAST_PROBABILITY = 1e-12

RowEdit = tuple[Edit, np.ndarray]
"""An edit of (tokens, width) states, and the ascending rows at whose tokens it is made."""


class Answer(Protocol):
    labels: Sequence[str]

    def logits(self, changes: Sequence[RowEdit]) -> Tensor:
        """Return (1 + changes, labels): without any edit, and then with each in turn."""


class ModelAnswer:
    """A classifier's answer for a text, or a tagger's for one of its rows."""

    def __init__(self, runtime: TaskModel, words: Words, layer: int, row: int | None) -> None:
        """`words` holds the rows of one passage. A tagger needs the `row` that it answers for."""
        self.labels: Sequence[str] = runtime.labels
        self._runtime, self._layer, self._row = runtime, layer, row
        self._resumer = Resumer(runtime, layer)
        (passage,) = whole_passages(runtime.splitter, words)
        self._windows = passage.windows
        if row is not None:
            holding = [window for window in passage.windows if row in window.rows]
            self._windows = [max(holding, key=self._context)]
        if runtime.traits.causal and 0 in self._windows[0].input.positions:
            first = words.word[self._windows[0].rows[0]]
            log.warning(f"Warning: {first!r} is not tested, as a decoder's first piece is kept.")

    def logits(self, changes: Sequence[RowEdit]) -> Tensor:
        total = torch.zeros(1 + len(changes), len(self.labels))
        for window in self._windows:
            inputs = self._runtime.padded([window.input])
            below = self._resumer.below(*inputs)
            edits = [(edit, self._positions(window, rows)) for edit, rows in changes]
            plain = self._read(window, below, [(torch.clone, [])])
            total += plain
            made = [number for number, (_, positions) in enumerate(edits) if positions]
            size = max(1, piece_budget(below.device) // len(window.input.ids))
            for start in range(0, len(made), size):
                some = made[start : start + size]
                total[1:][some] += self._read(window, below, [edits[n] for n in some]) - plain
        return total / len(self._windows)

    def _read(self, window: Window, below: Tensor, edits: list[tuple[Edit, list[int]]]) -> Tensor:
        """Run a copy of the window for each edit, and return (edits, labels)."""
        runtime = self._runtime
        with (
            torch.no_grad(),
            self._resumer.resuming(below.expand(len(edits), -1, -1)),
            runtime.editing({self._layer: partial(_edit_copies, edits)}),
        ):
            logits = runtime.logits(*runtime.padded([window.input] * len(edits))).float().cpu()
        if self._row is not None:
            logits = logits[:, np.compress(window.rows == self._row, window.input.positions)]
        return logits.mean(1)

    def _positions(self, window: Window, rows: np.ndarray) -> list[int]:
        positions = np.unique(np.compress(np.isin(window.rows, rows), window.input.positions))
        return (positions[positions > 0] if self._runtime.traits.causal else positions).tolist()

    def _context(self, window: Window) -> int:
        """Count the tokens that the tagger sees on the shorter side of its row."""
        position = window.input.positions[np.flatnonzero(window.rows == self._row)[0]]
        if self._runtime.traits.causal:
            return position
        return min(position, len(window.input.ids) - position)


def _edit_copies(edits: list[tuple[Edit, list[int]]], states: Tensor) -> Tensor:
    states = states.clone()
    for state, (edit, positions) in zip(states, edits, strict=True):
        state[positions] = edit(state[positions])
    return states


class ProbeAnswer:
    """A probe's answer. It reads the edited layer itself, so the model runs only once."""

    def __init__(self, probe: Probe, runtime: Runtime, content: Content, spans: Spans) -> None:
        """`spans` says where the rows stand in the text of `content`."""
        assert probe.recipe
        self.labels: Sequence[str] = probe.classes
        self._scorer, self._kind = probe.scorer(), probe.recipe.kind
        (pieces,) = runtime.splitter.cut([content], probe.recipe.view)
        (states,) = features_of(runtime, [pieces], replace(probe.recipe, kind="pieces"))
        self._states = torch.tensor(states)
        starts, ends = np.array(pieces.spans).T
        # Each token covers the rows from the first of these up to the second.
        self._first_row = np.searchsorted(spans.end, starts, side="right")
        text = spelled(content)
        # A token that is only the space before a word goes with that word.
        is_space = [text[start:end] == " " for start, end in pieces.spans]
        self._row_after = np.searchsorted(spans.start, ends + is_space)

    def logits(self, changes: Sequence[RowEdit]) -> Tensor:
        scores = [self._score(self._states)]
        for edit, rows in changes:
            covers = np.searchsorted(rows, self._row_after) > np.searchsorted(rows, self._first_row)
            states, edited = self._states.clone(), torch.from_numpy(covers)
            states[edited] = edit(states[edited])
            scores.append(self._score(states))
        return torch.from_numpy(np.log(np.clip(scores, _LEAST_PROBABILITY, None)))

    def _score(self, states: Tensor) -> np.ndarray:
        return self._scorer([pool(states.numpy(), self._kind)])[0]
