"""Which contenders meet on which vectors."""

from typing import NamedTuple


class Vectors(NamedTuple):
    """One forward pass. A run that wants fewer words takes its first rows."""

    model: str
    layers: tuple[int, ...]
    words: int


class Run(NamedTuple):
    case: str
    vectors: Vectors
    layer: int
    words: int
    clusters: int = 600
    at_scale: bool = False
    """Ours alone, reading from the store."""


BERT = Vectors("google-bert/bert-base-cased", (1, 6, 12), 50_000)
GPT2 = Vectors("openai-community/gpt2", (1, 6), 50_000)
MILLION = Vectors("sentence-transformers/all-MiniLM-L6-v2", (1,), 1_000_000)
PAPER = Vectors("distilbert/distilbert-base-cased", (1,), 906_000)

RUNS = {
    "efforts": [Run("efforts", BERT, 12, 50_000)],
    "fastest": [
        Run("fastest", each, layer, 50_000) for each in (BERT, GPT2) for layer in each.layers
    ],
    "ward": [Run("ward", BERT, 12, 20_000)],
    "leaders": [Run("leaders", BERT, 12, 10_000)],
}
# These run only when named. The large ones need --data, as EWT has too few words.
LARGE_RUNS = {
    "fastcluster": [Run("fastcluster", BERT, 12, 10_000)],
    "many-clusters": [
        Run("many-clusters", MILLION, 1, 1_000_000, 16_000),
        Run("standardised", MILLION, 1, 1_000_000, 16_000, at_scale=True),
    ],
    "large-kmeans": [Run("kmeans", PAPER, 1, 906_000, at_scale=True)],
    "large-ward": [Run("ward", PAPER, 1, 245_000, at_scale=True)],
    "large-leaders": [Run("leaders", PAPER, 1, 906_000, at_scale=True)],
}
