"""Measures edits by a classifier's answer for each whole text."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from conceptgrid.corpus.words.table import Words
from conceptgrid.interventions.measuring.batches import Batch, batches_of
from conceptgrid.interventions.measuring.evaluator import (
    EditEvaluator,
    EditTotals,
    LayerEdit,
    Readout,
)
from conceptgrid.models.runtime import Runtime
from conceptgrid.progress import Progress
from conceptgrid.tuning.classifier import TextClassifier
from conceptgrid.tuning.windows import Window, whole_passages


class LabelEvaluator(EditEvaluator):
    """A text has one output, which is the mean of its windows' logits, as when it is tested.

    A row is edited in every window that holds it.
    """

    runtime: TextClassifier

    def __init__(
        self, runtime: Runtime, words: Words, layer: int, seed: int = 0, groups: Words | None = None
    ) -> None:
        super().__init__(runtime, words, layer, seed, groups)
        self._texts = list(whole_passages(runtime.splitter, words))
        self._first_rows = [text.rows[0] for text in self._texts]
        # The sections of a document share its one answer, so the sums are over passages.
        self.cases = self.cases[self.sentence_of[self._first_rows]]
        sizes = [len(text.rows) for text in self._texts]
        self.sentence_of = np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def windows(self) -> list[Window]:
        return [window for text in self._texts for window in text.windows]

    def run(
        self, changes: Sequence[LayerEdit], readout: Readout, every: int = 1
    ) -> list[EditTotals]:
        plain, moves, touched = self._text_logits(changes)
        targets = torch.from_numpy(self._answers[self._first_rows])
        found = []
        for move, edited in zip(moves, touched, strict=True):
            asked = (targets >= 0) & torch.from_numpy(edited)
            before, after = plain[asked].log_softmax(1), (plain + move)[asked].log_softmax(1)
            rise = readout(after, targets[asked]) - readout(before, targets[asked])
            kl = torch.linalg.vecdot(before.exp(), before - after)
            self._require_finite(kl)
            found.append(EditTotals.empty(len(self.cases), rise.shape[1]))
            found[-1].add(np.flatnonzero(asked.numpy()), rise, kl)
        return found

    def _text_logits(
        self, changes: Sequence[LayerEdit]
    ) -> tuple[torch.Tensor, torch.Tensor, np.ndarray]:
        """Return the (texts, classes) logits, and how each change moves them.

        The third array is (changes, texts), and says whether the change is made in the text.
        """
        counts = [len(text.windows) for text in self._texts]
        text_of = np.repeat(np.arange(len(counts)), counts)
        plain = torch.zeros(len(counts), len(self.runtime.labels))
        moves = torch.zeros(len(changes), *plain.shape)
        touched = np.zeros((len(changes), len(counts)), bool)
        groups = batches_of(self.runtime, self.windows)
        progress = Progress("Editing", len(groups), "batches")
        for numbers in groups:
            batch = Batch.of(self.runtime, self.windows, numbers)
            texts = torch.from_numpy(text_of[numbers])
            below = self._resumer.below(batch.ids, batch.mask, batch.types)
            before = self._logits(batch, below, torch.ones(len(texts), 1, dtype=torch.bool)).cpu()
            plain.index_add_(0, texts, before)
            for number, change in enumerate(changes):
                edited = self._edited_tokens(batch, change)
                if (inputs := edited.any(1)).any():
                    after = self._logits(batch, below, inputs[:, None], edited, change).cpu()
                    moves[number].index_add_(0, texts[inputs], after - before[inputs])
                    touched[number, texts[inputs].numpy()] = True
            progress.advance()
        windows = torch.tensor(counts)[:, None]
        return plain / windows, moves / windows, touched


def evaluator_for(
    runtime: Runtime, words: Words, layer: int, seed: int = 0, groups: Words | None = None
) -> EditEvaluator:
    """Make the evaluator that suits the model's head."""
    kind = LabelEvaluator if isinstance(runtime, TextClassifier) else EditEvaluator
    return kind(runtime, words, layer, seed, groups)
