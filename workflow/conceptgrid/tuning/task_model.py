"""What taggers of words and classifiers of texts share: a head that is made, saved and scored."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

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
from conceptgrid.models.text.inputs import ModelInput
from conceptgrid.models.traits import try_out

UNLABELLED = -100


class Example(NamedTuple):
    """A training example. The mean of its inputs' logits is compared with its targets."""

    inputs: list[ModelInput]
    targets: list[int]
    """The class that each of an input's outputs should give, or UNLABELLED."""


class WithLinearHead(nn.Module):
    """A linear head on every token, for an architecture that has no head in transformers.

    It is saved as the bare model, which `AutoModel` loads, with the head in a file beside it.
    """

    def __init__(self, whole: transformers.PreTrainedModel) -> None:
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


class TaskModel(Runtime, ABC):
    """A model whose head chooses among the tags or labels of a task."""

    HEAD: ClassVar[Head]
    MAPPING: ClassVar[str]
    """The name of transformers' mapping from configs to the models with this head."""

    @classmethod
    def new(cls, source: ModelSource, tags: Sequence[str]) -> Self:
        """Give the model an untrained head for these tags, whatever head it was saved with."""
        body = load_trainable(source)
        for config in (body.config, encoder_of(body).config):
            config.id2label = dict(enumerate(tags))
            config.label2id = {tag: index for index, tag in enumerate(tags)}
        kind = getattr(transformers, cls.MAPPING).get(type(body.config), None)
        if kind is not None and not body.config.is_encoder_decoder:
            with no_hub_kernels(source.remote_code):
                model = kind(body.config)
            if type(model.base_model) is type(body):
                model.base_model.load_state_dict(body.state_dict(), strict=False)
                return cls(model.to(pick_device()).eval(), load_tokenizer(source), source)
        return cls(WithLinearHead(body).eval(), load_tokenizer(source), source)

    @classmethod
    def saved(cls, source: ModelSource) -> Self:
        """Load a model with the head that it was saved with."""
        head = source.folder() / HEAD_FILE
        if not head.exists():
            return cls.load(source, cls.HEAD)
        model = WithLinearHead(load_trainable(source))
        model.head.load_state_dict(load_file(head))
        return cls(model.eval(), load_tokenizer(source), source)

    @property
    def labels(self) -> list[str]:
        """The names of the head's outputs."""
        names = self.model.config.id2label
        return [names[number] for number in range(len(names))]

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.splitter.tokenizer.save_pretrained(folder)

    def logits_at(
        self, ids: Tensor, mask: Tensor, asked: Tensor, types: Tensor | None = None
    ) -> Tensor:
        with torch.no_grad(), fastest_products():
            return self.logits(ids, mask, types)[asked].float()

    @abstractmethod
    def examples(self, words: Words, tags: np.ndarray) -> list[Example]:
        """Make the training examples. `tags` is (rows,): each row's class, or UNLABELLED."""

    @abstractmethod
    def predict(self, words: Words) -> np.ndarray:
        """Return (rows,): the likeliest class of each row, or of its text."""

    @abstractmethod
    def score(self, words: Words) -> dict[str, Any]:
        """Return the accuracy and the F1 on a tagged table, and how many words they rest on."""


def classification_scores(gold: Sequence[str | None], predicted: Sequence[str]) -> dict[str, Any]:
    """Compute accuracy and F1 over the labelled cases. F1 is the plain mean over the gold tags."""
    pairs = [(tag, guess) for tag, guess in zip(gold, predicted, strict=True) if tag is not None]
    if not pairs:
        return {"words": 0, "accuracy": None, "f1": None}
    right = Counter(tag for tag, guess in pairs if tag == guess)
    golds, guesses = (Counter(column) for column in zip(*pairs, strict=True))
    f1 = [2 * right[tag] / (count + guesses[tag]) for tag, count in golds.items()]
    return {"words": len(pairs), "accuracy": right.total() / len(pairs), "f1": sum(f1) / len(f1)}
