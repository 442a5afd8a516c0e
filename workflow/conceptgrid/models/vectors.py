"""`word_vectors` gives one vector per word, pooled over the word's pieces."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from conceptgrid.errors import InputError
from conceptgrid.models.config import expand_home
from conceptgrid.models.layers import resolve_layers
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.files import model_files
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.sources.start import needs_start_token, start_facts
from conceptgrid.models.text.inputs import require_pooling
from conceptgrid.models.text.pieces import Sentences


def word_vectors(
    model: str | os.PathLike[str],
    sentences: Iterable[Sequence[str]],
    layers: Iterable[int | str] | int | str,
    pooling: str = "mean",
    start_token: bool | Literal["auto"] = "auto",
) -> dict[Any, np.ndarray]:
    """Return {layer: (words, width) float32}, with the words in the order of the sentences.

    The latest model stays loaded for the next call, unless its files change.

    Args:
        model: A Hugging Face hub name or a folder.
        sentences: Lists of words. A sentence may be longer than the model's limit.
        layers: 0 is the embeddings, negatives count from the end, and "50%" is halfway. They key
            the result as given. "all" gives every layer under its number.
        pooling: "mean", "first" or "last" of a word's pieces.
        start_token: Whether to put one before each sentence, where the tokenizer adds none.
            "auto" does so for a decoder, as in a study.
    """
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"Give a hub name or a folder as `model`, not a {type(model).__name__}.")
    if start_token not in ("auto", True, False):
        raise InputError(f"start_token is {start_token!r}. Choose from: 'auto', True, False.")
    require_pooling(pooling)
    corpus, name = checked(sentences), expand_home(os.fspath(model))
    source = ModelSource(name)
    files = [path for each in {source, source.whole()} for path in model_files(each.folder())]
    changed = frozenset((path.resolve(), path.stat().st_ctime_ns) for path in files)
    loaded = _load_cached(source, start_token, changed)
    numbers = _layer_numbers(layers, loaded.traits.depth, name)
    vectors = loaded.vectors(loaded.encode(corpus), sorted({*numbers.values()}), pooling)
    return {layer: vectors[number] for layer, number in numbers.items()}


def _layer_numbers(layers: Any, depth: int, model: str) -> dict[Any, int]:
    """Map each layer as it was given to its number from 0 to `depth`."""
    if isinstance(layers, str) and layers == "all":
        layers = range(depth + 1)
    several = isinstance(layers, Iterable) and not isinstance(layers, str)
    given = [_plain(layer) for layer in (layers if several else [layers])]
    resolve_layers(given, depth, model)
    return {layer: resolve_layers([layer], depth, model)[0] for layer in given}


def _plain(layer: Any) -> Any:
    """Turn a number of NumPy's or torch's into Python's, by which a user looks up the result."""
    return layer.tolist() if hasattr(layer, "tolist") else layer


@lru_cache(maxsize=1)
def _load_cached(source: ModelSource, start_token: bool | str, _files: object) -> Runtime:
    if start_token == "auto":
        start_token = needs_start_token(start_facts(source.whole()) | start_facts(source))
    return Runtime.load(replace(source, start_token=bool(start_token)))


def checked(sentences: Iterable[Sequence[str]]) -> Sentences:
    if not isinstance(sentences, Iterable):
        raise InputError("Give the sentences as lists of words: [['A', 'cat'], ['It', 'sat']].")
    corpus = []
    for number, sentence in enumerate(sentences):
        words = list(sentence) if isinstance(sentence, Iterable) else [sentence]
        if isinstance(sentence, str) or not all(isinstance(word, str) for word in words):
            raise InputError(
                f"Sentence {number} is not a list of words. Pass [['A', 'cat'], ['It', 'sat']]."
            )
        corpus.append(words)
    return corpus
