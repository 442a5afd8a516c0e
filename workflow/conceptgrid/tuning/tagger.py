"""A model with a head that tags words."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from conceptgrid.corpus.words.table import Words
from conceptgrid.models.products import fastest_products
from conceptgrid.tuning.task_model import UNLABELLED, Example, TaskModel, classification_scores

# This bounds the memory that the logits take.
_SENTENCES_AT_ONCE = 2000


class Tagger(TaskModel):
    HEAD = "tagger"
    MAPPING = "MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING"

    def examples(self, words: Words, tags: np.ndarray) -> list[Example]:
        """Make an example of each input with a tagged word. A token has its word's tag."""
        encoded = self.encode_rows(words)
        of_piece, examples = tags[encoded.rows], []
        for each in encoded.inputs:
            targets = np.full(len(each.ids), UNLABELLED)
            targets[each.positions] = of_piece[each.pieces]
            if targets.max() >= 0:
                examples.append(Example([each], targets.tolist()))
        return examples

    def predict(self, words: Words) -> np.ndarray:
        """Predict each word's tag from the mean of its tokens' logits."""

        def read(ids: Tensor, mask: Tensor, types: Tensor | None) -> dict[int, Tensor]:
            with torch.no_grad(), fastest_products():
                return {0: self.logits(ids, mask, types)}

        self.model.eval()
        found = [np.zeros(0, np.int64)]
        for start, stop in pairwise([*words.bounds[:-1:_SENTENCES_AT_ONCE], len(words)]):
            encoded = self.encode_rows(words.take(np.arange(start, stop)))
            found.append(self.pool(encoded, "mean", read)[0].argmax(axis=1))
        return np.concatenate(found)

    def score(self, words: Words) -> dict[str, Any]:
        labels = self.labels
        return classification_scores(words.tag or [], [labels[n] for n in self.predict(words)])
