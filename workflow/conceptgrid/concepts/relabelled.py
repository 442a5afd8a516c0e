"""Any labels of a clustering's words, measured, named and drawn as the study's own are."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conceptgrid.activations.stored import open_layer
from conceptgrid.cluster.prototypes import Prototypes
from conceptgrid.concepts.alignment.overlap import Overlap, TaggedCorpus
from conceptgrid.concepts.alignment.stored import read_tagged_words
from conceptgrid.concepts.alignment.summary import describe_concepts
from conceptgrid.concepts.held_out.measures import HeldOutScorer
from conceptgrid.concepts.profiles.members import profile_concepts
from conceptgrid.concepts.profiles.naming import automatic_name
from conceptgrid.corpus.words.filters import Phrases
from conceptgrid.corpus.words.phrases import with_phrases
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError

_NAMED, _TAGS = 12, 7


@dataclass(frozen=True)
class Tagged:
    """A clustering's words and vectors, with one label set."""

    words: Words
    vectors: np.ndarray
    corpus: Path
    theta: float
    layer: int
    held_out: list[Path]
    """The forward pass, the tagged words, and their groups if they have any. Empty without them."""
    complete: bool
    """Whether a word without a tag is known to have none."""


class OwnClustering:
    def __init__(self, tagged: Tagged, labels: Any, scale: str | None) -> None:
        labels = np.asarray(labels.cpu() if hasattr(labels, "cpu") else labels)
        if labels.shape != (len(tagged.words),) or labels.dtype.kind not in "iub":
            raise InputError(
                f"Give a whole number for each of the {len(tagged.words):,} words, in their order, "
                f"not {labels.dtype} of shape {labels.shape}."
            )
        if scale not in (None, "none", "standard", "l2"):
            raise InputError(f'`scale` is "none", "standard" or "l2", not {scale!r}.')
        self._tagged, self._labels, self._scale = tagged, labels.astype(np.int64), scale
        self._numbers, self._parts = np.unique(self._labels, return_inverse=True)
        lengths = tagged.words.length
        phrases = None if lengths is None else Phrases(min=1, longest=max(2, lengths.max()))
        self._corpus = with_phrases(read_tagged_words(tagged.corpus), phrases)
        self._rows = self._corpus.rows_of(tagged.words)

    def __repr__(self) -> str:
        return f"<conceptgrid clustering of your own: {len(self._numbers):,} concepts>"

    @cached_property
    def scores(self) -> pd.Series:
        """Alignment under token matching; and on held-out words, which go to the nearest centroid,
        the scoreboard's measures."""
        found: dict[str, Any] = asdict(self._overlap.scores("token", self._tagged.theta))
        if self._corpus.tag is None:
            found = {key: found[key] for key in ("concepts", "eligible")}
        if held := self._tagged.held_out:
            vectors, assigner = open_layer(held[0], self._tagged.layer), self._assigner
            scorer = HeldOutScorer(self._corpus.take(self._rows), *map(read_tagged_words, held[1:]))
            concepts = assigner.assign(vectors).concept
            found |= scorer.of_units(self._parts, concepts) if scorer.has_tags else {}
            found["fvu"] = scorer.fvu(vectors, lambda span, x: assigner.rebuild(x))
            found.pop("resamples", None)
        return pd.Series(found, dtype=object).dropna()

    @cached_property
    def concepts(self) -> pd.DataFrame:
        """As in concepts.tsv, with each one's `name`, and its `x` and `y` on the map."""
        given = (self._corpus, self._rows, self._parts, self._tagged.vectors, self._assigner)
        facts = describe_concepts(self._overlap, self._tagged.theta)
        return pd.DataFrame(
            {"concept": own["concept"]}
            | {
                "name": automatic_name(
                    look["words"], look["traits"], own["best_tag"], own["purity"]
                )
            }
            | own
            | dict(zip("xy", look["place"], strict=True))
            for own, look in zip(facts, profile_concepts("", *given), strict=True)
        )

    def plot(self, axes: Any = None) -> Any:
        """The map of concepts, by size and best tag, on Matplotlib axes, which it returns."""
        from matplotlib import pyplot

        from conceptgrid.store.figures import COLOURS, shortened

        axes = axes or pyplot.subplots(figsize=(8, 5.5), layout="constrained")[1]
        concepts = self.concepts.sort_values("size", ascending=False)
        areas = 10 + 500 * concepts["size"] / concepts["size"].max()
        tags = concepts.groupby("best_tag")["size"].sum().nlargest(_TAGS).index
        groups = concepts["best_tag"].where(concepts["best_tag"].isin(tags), "others")
        colours = {"others": "#BBBBBB"} | dict(zip(tags, COLOURS, strict=False))
        dots = {
            name: axes.scatter(rows["x"], rows["y"], areas[rows.index], colours[name], alpha=0.6)
            for name, rows in concepts.groupby(groups, sort=False)
        }
        taken: list[tuple[float, float]] = []
        for name, x, y in concepts[["name", "x", "y"]].itertuples(index=False):
            if len(taken) < _NAMED and all(abs(x - a) > 0.6 or abs(y - b) > 0.08 for a, b in taken):
                taken.append((x, y))
                axes.text(x, y, shortened(name, 32), ha="center", fontsize=8, parse_math=False)
        legend = axes.legend(dots.values(), dots, loc="center left", bbox_to_anchor=(1.02, 0.5))
        for text, dot in zip(legend.get_texts(), legend.legend_handles, strict=True):
            text.set_parse_math(False)
            dot.set_sizes([40])
        axes.set_axis_off()
        return axes

    @cached_property
    def _overlap(self) -> Overlap:
        tagged = TaggedCorpus.of(self._corpus, self._tagged.complete)
        return Overlap(tagged, self._rows, self._labels)

    @cached_property
    def _assigner(self) -> Prototypes:
        return Prototypes.of(self._tagged.vectors, self._parts, self._parts, self._scale)
