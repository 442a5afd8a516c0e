"""A model with a head that classifies whole texts, pairs or conversations.

It takes them as a table in which every row carries the label of its text. A text that is too long
for the model is read in windows, and its logits are the mean of theirs.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor

from conceptgrid.corpus.content import form_of, read_part
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.models.batches import length_batches, pad, piece_budget, run_batches
from conceptgrid.models.products import fastest_products
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.inputs import ModelInput
from conceptgrid.tuning.saved_tokenizer import add_our_tokens
from conceptgrid.tuning.task_model import Example, TaskModel, classification_scores
from conceptgrid.tuning.windows import whole_passages

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_TEXTS_AT_ONCE = 2000
# No token has this id, so a head that looks for it reads the last position.
_NO_PADDING = -1


class TextClassifier(TaskModel):
    HEAD = "classifier"
    MAPPING = "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING"

    def __init__(
        self, model: Any, tokenizer: "PreTrainedTokenizerBase", source: ModelSource | None = None
    ) -> None:
        super().__init__(model, tokenizer, source)
        if self.traits.causal:
            # A decoder's head reads the last token whose id is not its config's padding id. Any
            # other id than that would make it read another token than it was trained on.
            config = model.config.get_text_config()
            if getattr(config, "pad_token_id", None) is None:
                config.pad_token_id = _NO_PADDING
            if config.pad_token_id >= 0:
                self.splitter.pad_id = config.pad_token_id
        if self._head_reads_padding():
            self.traits = replace(self.traits, ignores_padding=False)

    @classmethod
    def new(cls, source: ModelSource, tags: Sequence[str]) -> Self:
        """A decoder pads with another token than the one that ends a turn, if it has another."""
        made = super().new(source, tags)
        if not made.traits.causal:
            return made
        tokenizer = made.splitter.tokenizer
        special = (tokenizer.pad_token_id, tokenizer.unk_token_id, tokenizer.bos_token_id)
        others = (each for each in special if each not in (None, tokenizer.eos_token_id))
        if (padding := next(others, tokenizer.eos_token_id)) is not None:
            tokenizer.pad_token_id = padding
        made.model.config.get_text_config().pad_token_id = tokenizer.pad_token_id or 0
        return cls(made.model, tokenizer, source)

    def _head_reads_padding(self) -> bool:
        """Whether the head reads padding. XLNet's does, as it always takes the last position."""
        short, long = (each.ids for each in self.encode([["a"], ["a"] * 4]).inputs)
        with torch.no_grad():
            alone, padded = (
                self.logits(*pad(batch, self.splitter.pad_id))[0]
                for batch in ([short], [short, long])
            )
        return bool((alone - padded).abs().max() > 1e-3 * alone.abs().max())

    def logits(self, ids: Tensor, mask: Tensor, types: Tensor | None = None) -> Tensor:
        """Return (batch, 1, classes)."""
        logits = super().logits(ids, mask, types)
        if logits.ndim == 3:  # Our own head for other architectures gives logits for each token.
            mask = mask.to(logits)[..., None]
            logits = (logits * mask).sum(1) / mask.sum(1)
        return logits[:, None]

    def examples(self, words: Words, tags: np.ndarray) -> list[Example]:
        """Make one example of each text, however many windows it has.

        Of a text that a budget took only in part, the windows without a row are left out. The
        tokenizer is also made to give these inputs by itself, for it is saved with the model.
        """
        examples, forms = [], set()
        for passage, rows, windows in whole_passages(self.splitter, words):
            if len(windows) > 1 and len(rows) < len(split_words(read_part(passage))):
                windows = [window for window in windows if len(window.rows)]
            if tags[rows[0]] >= 0:
                examples.append(Example([each.input for each in windows], [int(tags[rows[0]])]))
            forms.add(form_of(passage))
        if forms <= {"text", "pair"}:  # A template writes its own start token, or wants none.
            add_our_tokens(self.splitter, pairs="pair" in forms)
        return examples

    def text_logits(self, words: Words) -> np.ndarray:
        """Return (passages, classes) for the passages that have a row in the table."""
        self.model.eval()
        passages, found = whole_passages(self.splitter, words), list[Tensor]()
        while some := list(islice(passages, _TEXTS_AT_ONCE)):
            logits = self.input_logits([each.input for text in some for each in text.windows])
            found += (own.mean(0) for own in logits.split([len(text.windows) for text in some]))
        return torch.stack(found).numpy() if found else np.zeros((0, len(self.labels)))

    def input_logits(self, inputs: Sequence[ModelInput]) -> Tensor:
        """Return (inputs, classes), on the CPU and without gradients."""

        def run(batch: list[int]) -> Tensor:
            with torch.no_grad(), fastest_products():
                return self.logits(*self.padded([inputs[n] for n in batch]))[:, 0].float().cpu()

        lengths, budget = [len(each.ids) for each in inputs], piece_budget(self.model.device)
        found = torch.zeros(len(inputs), len(self.labels))
        for batch, logits in run_batches(
            run, length_batches(lengths, budget, not self.traits.ignores_padding)
        ):
            found[batch] = logits
        return found

    def predict(self, words: Words) -> np.ndarray:
        bounds = (words.spans or words).bounds
        return np.repeat(self.text_logits(words).argmax(axis=1), np.diff(bounds))

    def score(self, words: Words) -> dict[str, Any]:
        """Score the predictions, in which each text counts once."""
        firsts, labels = words.bounds[:-1], self.labels
        predicted = [labels[number] for number in self.predict(words)[firsts]]
        scores = classification_scores(words.take(firsts).tag or [], predicted)
        return scores | {"words": len(words)}
