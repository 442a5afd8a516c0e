"""`word_vectors`: one vector per word, pooled over the word's pieces."""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from numbers import Integral

import numpy as np

from conceptgrid.errors import InputError
from conceptgrid.models.layers import resolve_layers
from conceptgrid.models.pieces import Sentences
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.source import ModelSource, model_files


def word_vectors(
    model: str | os.PathLike[str],
    sentences: Iterable[Sequence[str]],
    layers: Iterable[int],
    pooling: str = "mean",
) -> dict[int, np.ndarray]:
    """One vector per word for each layer: {layer: (words, width) float32}, in corpus order.

    The latest model stays loaded for the next call, unless its files change.

    Args:
        model: A Hugging Face hub name or a folder.
        sentences: Lists of words. A sentence may be longer than the model's limit.
        layers: 0 is the embeddings, and negatives count from the end. They key the result as given.
        pooling: "mean", "first" or "last" of a word's pieces.
    """
    corpus = checked(sentences)
    asked = [int(layers)] if isinstance(layers, Integral) else list(layers)
    source = ModelSource(os.fspath(model))
    files = model_files(source.folder())
    loaded = _latest(source, tuple((path.resolve(), path.stat().st_ctime_ns) for path in files))
    resolved = resolve_layers(asked, loaded.traits.depth, os.fspath(model))
    vectors = loaded.vectors(loaded.encode(corpus), resolved, pooling)
    return {layer: vectors[layer % (loaded.traits.depth + 1)] for layer in asked}


@lru_cache(maxsize=1)
def _latest(source: ModelSource, _files: object) -> Runtime:
    return Runtime.load(source)


def checked(sentences: Iterable[Sequence[str]]) -> Sentences:
    corpus = []
    for number, sentence in enumerate(sentences):
        words = list(sentence) if isinstance(sentence, Iterable) else [sentence]
        if isinstance(sentence, str) or not all(isinstance(word, str) for word in words):
            raise InputError(
                f"Sentence {number} is not a list of words. Pass [['A', 'cat'], ['It', 'sat']]."
            )
        corpus.append(words)
    return corpus
