"""Jobs that cluster a layer and align its concepts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conceptgrid.cluster.budget import default_groups
from conceptgrid.config.concepts import Algorithm
from conceptgrid.fingerprint import fingerprint
from conceptgrid.plan.corpora import Corpus, Selection
from conceptgrid.plan.extractions import Extract
from conceptgrid.plan.job import Job, Stage


@dataclass(frozen=True)
class Fit(Job):
    """One estimator fitted to some rows of one layer."""

    extraction: Extract
    layer: int
    selection: Selection
    method: str
    settings: dict[str, Any]
    """The estimator's arguments."""

    @property
    def inputs(self) -> list[Path]:
        return [self.extraction.output]

    @property
    def threads(self) -> int:
        """Small jobs spend their time on imports, so they run side by side."""
        return 1 if (self.selection.words or 0) < 20_000 else 8


@dataclass(frozen=True)
class FitKMeans(Fit):
    OUTPUT = "results/clusterings/kmeans/{job}.parquet"


@dataclass(frozen=True)
class FitDendrogram(Fit):
    OUTPUT = "results/dendrograms/{job}.npz"


@dataclass(frozen=True)
class Cut(Job):
    OUTPUT = "results/clusterings/cuts/{job}.parquet"

    fit: FitDendrogram
    clusters: int

    @property
    def text(self) -> Corpus:
        return self.fit.extraction.activations.text

    @property
    def inputs(self) -> list[Path]:
        return [self.fit.output, self.text.output]


@dataclass(frozen=True)
class Align(Job):
    OUTPUT = "results/alignments/{job}"

    clustering: Path
    tags: Corpus | Extract
    """The tagged train split; or the extraction, to align with its words' numbers of pieces."""
    thetas: tuple[float, ...]
    seed: int
    """For the shuffled clustering."""

    @property
    def inputs(self) -> list[Path]:
        return [self.clustering, self.tags.output]


class Clusterings:
    def __init__(self) -> None:
        self.kmeans = Stage[FitKMeans]()
        self.dendrograms = Stage[FitDendrogram]()
        self.cuts = Stage[Cut]()
        self.alignments = Stage[Align]()

    def plan(
        self,
        extraction: Extract,
        layer: int,
        selection: Selection,
        algorithm: Algorithm,
        clusters: int,
        seed: int,
    ) -> FitKMeans | Cut:
        method, settings = algorithm.method, algorithm.settings
        if method == "kmeans":
            settings["n_clusters"] = clusters
        if method != "ward":  # Ward draws nothing at random, so seeds share its dendrogram.
            settings["random_state"] = seed
        if method == "leaders":  # Resolved here, so that each K with this budget shares the job.
            words = selection.words or 4 * clusters
            settings.setdefault("groups", default_groups(words, clusters))
        key = fingerprint(
            Fit.VERSION, extraction.name, layer, selection.fingerprint, method, settings
        )
        prefix = f"{extraction.activations.model.slug}-layer{layer}-{method}"
        fit = (extraction, layer, selection, method, settings)
        if method == "kmeans":
            return self.kmeans.add(FitKMeans(f"{prefix}-k{clusters}-{key}", *fit))
        dendrogram = self.dendrograms.add(FitDendrogram(f"{prefix}-{key}", *fit))
        name = f"{prefix}-k{clusters}-{fingerprint(Cut.VERSION, key)}"
        return self.cuts.add(Cut(name, dendrogram, clusters))

    def align(
        self, clustering: Job, tags: Corpus | Extract, thetas: tuple[float, ...], seed: int
    ) -> Align:
        key = fingerprint(Align.VERSION, clustering.name, tags.name, thetas, seed)
        name = f"{clustering.name.rpartition('-')[0]}-{key}"
        return self.alignments.add(Align(name, clustering.output, tags, thetas, seed))
