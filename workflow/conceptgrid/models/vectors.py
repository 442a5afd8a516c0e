"""One vector per word, pooled over the word's pieces."""

import os
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from conceptgrid.errors import InputError
from conceptgrid.models.batches import length_batches, pad, piece_budget, run_batches
from conceptgrid.models.forward import hidden_states, input_limit, traits
from conceptgrid.models.layers import resolve_layers
from conceptgrid.models.loading import load_model, load_tokenizer
from conceptgrid.models.pieces import Encoded, Sentences, WordEncoder
from conceptgrid.models.source import ModelSource


class WordModel:
    """A loaded model that takes sentences as lists of words."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.traits = model, traits(model)
        self.encoder = WordEncoder(tokenizer, input_limit(model, tokenizer), self.traits.causal)

    @classmethod
    def load(cls, source: ModelSource) -> "WordModel":
        return cls(load_model(source), load_tokenizer(source))

    def widths(self, layers: Sequence[int]) -> dict[int, int]:
        states = hidden_states(self.model, *pad([[self.encoder.pad_id] * 2], 0), layers)
        return {layer: states[layer].shape[-1] for layer in layers}

    def vectors(
        self, encoded: Encoded, layers: Sequence[int], pooling: str
    ) -> dict[int, np.ndarray]:
        """{layer: (words, width) float32}, from one forward pass over each window."""
        if not encoded.windows:
            return {layer: np.zeros((0, n), np.float32) for layer, n in self.widths(layers).items()}
        return self.pool(
            encoded, pooling, lambda ids, mask: hidden_states(self.model, ids, mask, layers)
        )

    def pool(
        self, encoded: Encoded, pooling: str, forward: Callable[[Tensor, Tensor], dict[int, Tensor]]
    ) -> dict[int, np.ndarray]:
        """Pool each (batch, pieces, width) output of `forward(ids, mask)` to (words, width)."""
        words, weights = torch.tensor(encoded.words), torch.tensor(encoded.weights(pooling))
        windows = encoded.windows
        batches = length_batches(
            [len(window.ids) for window in windows],
            piece_budget(self.model.device),
            equal_lengths=not self.traits.ignores_padding,
        )

        def run(batch: list[int]) -> dict[int, Tensor]:
            outputs = forward(*pad([windows[i].ids for i in batch], self.encoder.pad_id))
            rows = torch.tensor([row for row, i in enumerate(batch) for _ in windows[i].positions])
            positions = torch.tensor([p for i in batch for p in windows[i].positions])
            return {key: output[rows, positions].cpu() for key, output in outputs.items()}

        pooled: dict[int, Tensor] = {}
        for batch, outputs in run_batches(run, batches):
            pieces = torch.tensor([piece for i in batch for piece in windows[i].pieces])
            for key, states in outputs.items():
                if key not in pooled:
                    pooled[key] = torch.zeros(len(encoded.counts), states.shape[-1])
                pooled[key].index_add_(0, words[pieces], states * weights[pieces, None])
        return {key: values.numpy() for key, values in pooled.items()}


def word_vectors(
    model: str | os.PathLike[str],
    sentences: Iterable[Sequence[str]],
    layers: Iterable[int],
    pooling: str = "mean",
) -> dict[int, np.ndarray]:
    """One vector per word for each layer: {layer: (words, width) float32}, in corpus order.

    Args:
        model: A Hugging Face hub name or a folder.
        sentences: Lists of words. A sentence may be longer than the model's limit.
        layers: 0 is the embeddings, and negatives count from the end. They key the result as given.
        pooling: "mean", "first" or "last" of a word's pieces.
    """
    corpus = _checked(sentences)
    asked = [int(layers)] if isinstance(layers, Integral) else list(layers)
    loaded = WordModel.load(ModelSource(os.fspath(model)))
    resolved = resolve_layers(asked, loaded.traits.depth, os.fspath(model))
    vectors = loaded.vectors(loaded.encoder.encode(corpus), resolved, pooling)
    return {layer: vectors[layer % (loaded.traits.depth + 1)] for layer in asked}


def _checked(sentences: Iterable[Sequence[str]]) -> Sentences:
    corpus = []
    for number, sentence in enumerate(sentences):
        words = list(sentence) if isinstance(sentence, Iterable) else [sentence]
        if isinstance(sentence, str) or not all(isinstance(word, str) for word in words):
            raise InputError(
                f"Sentence {number} is not a list of words. Pass [['A', 'cat'], ['It', 'sat']]."
            )
        corpus.append(words)
    return corpus
