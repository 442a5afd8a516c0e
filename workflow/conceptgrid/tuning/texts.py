"""A model with a head that classifies whole texts.

It takes a text as a sentence whose words all carry its label, and so is tuned as a tagger is.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from conceptgrid.corpus.words.table import Words
from conceptgrid.models.batches import pad
from conceptgrid.models.text.inputs import Encoded, ModelInput
from conceptgrid.models.text.pieces import Sentences
from conceptgrid.tuning.tagger import Tagger, tagging_scores


class TextTagger(Tagger):
    HEAD = "classifier"
    KINDS = "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING"

    def __init__(self, model: Any, tokenizer: Any, source: Any = None) -> None:
        super().__init__(model, tokenizer, source)
        if self.traits.causal:
            # A decoder's head reads the last piece that is not padding, which it knows by its id.
            ids = (tokenizer.pad_token_id, tokenizer.eos_token_id, self.splitter.pad_id)
            self.splitter.pad_id = next(each for each in ids if each is not None)
            model.config.get_text_config().pad_token_id = self.splitter.pad_id
        if self._head_reads_padding():
            self.traits = replace(self.traits, ignores_padding=False)

    def _head_reads_padding(self) -> bool:
        """As XLNet's does, which takes the last position whatever is there."""
        short, long = (each.ids for each in self.encode([["a"], ["a"] * 4]).inputs)
        with torch.no_grad():
            alone, padded = (
                self.logits(*pad(batch, self.splitter.pad_id))[0]
                for batch in ([short], [short, long])
            )
        return bool((alone - padded).abs().max() > 1e-3 * alone.abs().max())

    def logits(self, ids: Tensor, mask: Tensor, types: Tensor | None = None) -> Tensor:
        """(batch, 1, classes)"""
        logits = super().logits(ids, mask, types)
        if logits.ndim == 3:  # From the head for architectures that transformers has none for.
            mask = mask.to(logits)[..., None]
            logits = (logits * mask).sum(1) / mask.sum(1)
        return logits[:, None]

    def targets(self, encoded: Encoded, tags: np.ndarray) -> list[list[int]]:
        of_piece = tags[encoded.rows]
        return [[int(of_piece[each.pieces[0]])] for each in encoded.inputs]

    def score(self, words: Words) -> dict[str, Any]:
        gold = words.take(words.bounds[:-1]).tag or []
        scores = tagging_scores(gold, self.tag(words.by_sentence(words.word)))
        return scores | {"words": len(words)}

    def mean_logits(self, sentences: Sentences) -> np.ndarray:
        """(texts, classes) over each text's inputs. Most texts have one."""
        encoded = self.encode(sentences)
        of_piece = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))[encoded.rows]
        texts = of_piece[[each.pieces[0] for each in encoded.inputs]]
        wholes = [
            ModelInput(s.ids, range(1), range(n, n + 1)) for n, s in enumerate(encoded.inputs)
        ]
        by_text = Encoded(wholes, np.bincount(texts, minlength=len(sentences)))
        return self.pooled_logits(by_text)
