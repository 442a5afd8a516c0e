"""A model with a head that classifies whole texts.

It takes a text as a sentence whose words all carry its label, and so is tuned as a tagger is.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from conceptgrid.corpus.word_table import Words
from conceptgrid.models.batches import length_batches, pad, piece_budget, run_batches
from conceptgrid.models.pieces import Encoded, Sentences
from conceptgrid.tuning.tagger import Tagger, tagging_scores


class Classifier(Tagger):
    HEAD = "classifier"
    KINDS = "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING"

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        if self.traits.causal:
            # A decoder's head reads the last piece that is not padding, which it knows by its id.
            ids = (tokenizer.pad_token_id, tokenizer.eos_token_id, self.encoder.pad_id)
            self.encoder.pad_id = next(each for each in ids if each is not None)
            model.config.get_text_config().pad_token_id = self.encoder.pad_id
        if self._head_reads_padding():
            self.traits = replace(self.traits, ignores_padding=False)

    def _head_reads_padding(self) -> bool:
        """As XLNet's does, which takes the last position whatever is there."""
        short, long = (each.ids for each in self.encoder.encode([["a"], ["a"] * 4]).windows)
        with torch.no_grad():
            alone, padded = (
                self.logits(*pad(batch, self.encoder.pad_id))[0]
                for batch in ([short], [short, long])
            )
        return bool((alone - padded).abs().max() > 1e-3 * alone.abs().max())

    def logits(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """(batch, 1, classes)"""
        logits = super().logits(input_ids, attention_mask)
        if logits.ndim == 3:  # From the head for architectures that transformers has none for.
            mask = attention_mask.to(logits)[..., None]
            logits = (logits * mask).sum(1) / mask.sum(1)
        return logits[:, None]

    def targets(self, encoded: Encoded, tags: np.ndarray) -> list[list[int]]:
        of_piece = tags[encoded.words]
        return [[int(of_piece[window.pieces.start])] for window in encoded.windows]

    def score(self, words: Words) -> dict[str, Any]:
        gold = words.take(words.bounds[:-1]).tag or []
        scores = tagging_scores(gold, self.tag(words.by_sentence(words.word)))
        return scores | {"words": len(words)}

    def mean_logits(self, sentences: Sentences) -> np.ndarray:
        """(texts, classes) over each text's windows. Most texts have one."""
        encoded = self.encoder.encode(sentences)
        inputs = [window.ids for window in encoded.windows]
        of_piece = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))[encoded.words]
        texts = of_piece[[window.pieces.start for window in encoded.windows]]
        budget = piece_budget(self.model.device)
        batches = length_batches(list(map(len, inputs)), budget, not self.traits.ignores_padding)

        def run(batch: list[int]) -> np.ndarray:
            logits = self.logits(*pad([inputs[i] for i in batch], self.encoder.pad_id))
            return logits[:, 0].cpu().numpy()

        sums = np.zeros((len(sentences), len(self.model.config.id2label)))
        for batch, logits in run_batches(run, batches):
            np.add.at(sums, texts[batch], logits)
        return sums / np.bincount(texts, minlength=len(sentences)).clip(1)[:, None]
