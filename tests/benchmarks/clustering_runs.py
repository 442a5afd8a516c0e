"""Which contenders meet on which vectors, and the plot of their results."""

from typing import NamedTuple

from tests.benchmarks.clustering_contenders import OURS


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
    at_scale: bool = False
    """Ours alone, reading from the store."""


BERT = Vectors("google-bert/bert-base-cased", (0, 6, 12), 100_000)
TUNED = Vectors("dslim/bert-base-NER", (12,), 50_000)
GPT2 = Vectors("openai-community/gpt2", (6,), 50_000)
MANY = Vectors("distilbert/distilbert-base-cased", (1,), 906_000)
THREE = [
    Vectors(name, (1, 6, 12), 20_000)
    for name in (BERT.model, "FacebookAI/roberta-base", GPT2.model)
]

RUNS = {
    "sieve": [Run("sieve", each, layer, 20_000) for each in THREE for layer in each.layers],
    "ward": [Run("ward", BERT, 12, 20_000)],
    "fastcluster": [Run("fastcluster", TUNED, 12, 10_000)],
    "kmeans": [Run("kmeans", BERT, 12, 100_000)],
    "layers": [
        Run("kmeans", vectors, layer, 50_000)
        for vectors, layer in [(BERT, 0), (BERT, 6), (TUNED, 12), (GPT2, 6)]
    ],
    "efforts": [Run("efforts", BERT, 12, 100_000)],
    "leaders": [Run("leaders", BERT, 12, 20_000)],
}
# These run only when named. The large ones need --data, as EWT has too few words.
LARGE_RUNS = {
    "large-kmeans": [Run("kmeans", MANY, 1, words, True) for words in (100_000, 906_000)],
    "rivals": [
        Run("efforts", each._replace(words=50_000), layer, 50_000)
        for each in THREE
        for layer in each.layers
    ],
    "large-ward": [Run("ward", MANY, 1, 245_000, True)],
    "large-leaders": [Run("leaders", MANY, 1, 906_000, True)],
}


def plot(path, title, results):
    """Time against inertia, from {contender: (seconds, inertia)}."""
    from conceptgrid.store.figures import COLOURS, MARKERS, figure

    lowest = min(inertia for _, inertia in results.values())
    points = {name: (s, 100 * (inertia / lowest - 1)) for name, (s, inertia) in results.items()}
    lines = {}
    for name, point in points.items():
        line, _, setting = name.partition(", ")
        lines.setdefault(line, {})[setting.removeprefix("effort ")] = point
    with figure(path, 5.5, 3.8) as drawn:
        axes = drawn.subplots()
        for setting, point in lines[OURS].items():
            axes.annotate(setting, point, xytext=(-8, -8), textcoords="offset points")
        lines = {f"{OURS}, by effort": lines.pop(OURS)} | lines
        for (name, line), colour, marker in zip(lines.items(), COLOURS, MARKERS, strict=False):
            axes.plot(*zip(*line.values(), strict=True), marker=marker, color=colour, label=name)
        axes.set(xscale="log", xlabel="seconds", ylabel="inertia above the lowest (%)", title=title)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
        drawn.legend(loc="outside lower center", ncols=3, fontsize="small")
