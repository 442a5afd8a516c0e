"""A model with a head that tags words."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from conceptgrid.corpus.words.table import Words
from conceptgrid.models.devices import pick_device
from conceptgrid.models.forward import forward
from conceptgrid.models.loading.checkpoints import (
    Head,
    encoder_of,
    load_tokenizer,
    load_trainable,
)
from conceptgrid.models.loading.kernels import no_hub_kernels
from conceptgrid.models.products import fastest_products
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.files import HEAD_FILE
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.inputs import Encoded
from conceptgrid.models.text.pieces import Sentences
from conceptgrid.models.traits import try_out

UNLABELLED = -100


class LinearTagger(nn.Module):
    """For an architecture that has no head for the task in transformers.

    It is saved as the bare model, which `AutoModel` loads, with the head in a file beside it.
    """

    def __init__(self, whole: Any) -> None:
        super().__init__()
        body = encoder_of(whole).to(pick_device())
        self._save_body = whole.save_pretrained  # An encoder alone would not load again.
        self.base_model, self.config, self.device = body, body.config, body.device
        self.get_input_embeddings = body.get_input_embeddings
        traits = try_out(body)
        states, _ = forward(body, traits, torch.zeros(1, 2, dtype=torch.long), None, [traits.depth])
        self.head = nn.Linear(
            states[traits.depth].shape[-1], len(body.config.id2label), device=body.device
        )

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        return {"logits": self.head(self.base_model(**inputs).last_hidden_state)}

    def save_pretrained(self, folder: Path) -> None:
        self._save_body(folder)
        save_file(self.head.state_dict(), folder / HEAD_FILE)


class Tagger(Runtime):
    HEAD: ClassVar[Head] = "tagger"
    KINDS: ClassVar[str] = "MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING"

    @classmethod
    def new(cls, source: ModelSource, tags: Sequence[str]) -> Self:
        """The model with an untrained head for these tags, whatever head it was saved with."""
        body = load_trainable(source)
        for config in (body.config, encoder_of(body).config):
            config.id2label = dict(enumerate(tags))
            config.label2id = {tag: index for index, tag in enumerate(tags)}
        kind = getattr(transformers, cls.KINDS).get(type(body.config), None)
        if kind is not None and not body.config.is_encoder_decoder:
            with no_hub_kernels(source.remote_code):
                model = kind(body.config)
            if type(model.base_model) is type(body):
                model.base_model.load_state_dict(body.state_dict(), strict=False)
                return cls(model.to(pick_device()).eval(), load_tokenizer(source), source)
        return cls(LinearTagger(body).eval(), load_tokenizer(source), source)

    @classmethod
    def saved(cls, source: ModelSource) -> Self:
        head = source.folder() / HEAD_FILE
        if not head.exists():
            return cls.load(source, cls.HEAD)
        model = LinearTagger(load_trainable(source))
        model.head.load_state_dict(load_file(head))
        return cls(model.eval(), load_tokenizer(source), source)

    def logits_at(self, ids: Tensor, mask: Tensor, asked: Tensor) -> Tensor:
        with torch.no_grad(), fastest_products():
            return self.logits(ids, mask)[asked].float()

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.splitter.tokenizer.save_pretrained(folder)

    def targets(self, encoded: Encoded, tags: np.ndarray) -> list[list[int]]:
        """For each input, the target of each logit. Every piece carries its word's tag."""
        of_piece, targets = tags[encoded.rows], []
        for each in encoded.inputs:
            row = np.full(len(each.ids), UNLABELLED)
            row[each.positions] = of_piece[each.pieces]
            targets.append(row.tolist())
        return targets

    def score(self, words: Words) -> dict[str, Any]:
        return tagging_scores(words.tag or [], self.tag(words.by_sentence(words.word)))

    def tag(self, sentences: Sentences) -> list[str]:
        """The tags in corpus order."""
        names = self.model.config.id2label
        tags: list[str] = []
        self.model.eval()
        for start in range(0, len(sentences), 2000):  # Bounds the memory that the logits take.
            with torch.no_grad(), fastest_products():
                logits = self.mean_logits(sentences[start : start + 2000])
            tags += [names[index] for index in logits.argmax(axis=1).tolist()]
        return tags

    def mean_logits(self, sentences: Sentences) -> np.ndarray:
        """(words, tags) over each word's pieces."""
        return self.pooled_logits(self.encode(sentences))

    def pooled_logits(self, encoded: Encoded) -> np.ndarray:
        return self.pool(encoded, "mean", lambda *batch, types: {0: self.logits(*batch)})[0]


def tagging_scores(gold: Sequence[str | None], predicted: Sequence[str]) -> dict[str, Any]:
    """Accuracy and F1 over the labelled words. F1 is the plain mean over the gold tags."""
    pairs = [(tag, guess) for tag, guess in zip(gold, predicted, strict=True) if tag is not None]
    if not pairs:
        return {"words": 0, "accuracy": None, "f1": None}
    right = Counter(tag for tag, guess in pairs if tag == guess)
    golds, guesses = (Counter(column) for column in zip(*pairs, strict=True))
    f1 = [2 * right[tag] / (count + guesses[tag]) for tag, count in golds.items()]
    return {"words": len(pairs), "accuracy": right.total() / len(pairs), "f1": sum(f1) / len(f1)}
