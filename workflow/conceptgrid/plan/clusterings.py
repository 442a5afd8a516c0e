"""Jobs that cluster a layer and align its concepts."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conceptgrid.cluster.budget import FULL_ENOUGH, default_groups
from conceptgrid.concepts.config import Algorithm, Phrases
from conceptgrid.corpus.jobs import TEXT_LABELS, Corpus, Selection
from conceptgrid.engine import cost
from conceptgrid.engine.cost import USUAL_WORDS, Cost, table_work, word_bytes
from conceptgrid.engine.job import Job, Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.plan.extractions import Extract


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
    def rows(self) -> int | None:
        """How many words and phrases its tables hold at most."""
        return _rows(self.extraction.activations.text, self.selection.phrases)

    @property
    def inputs(self) -> list[Path]:
        return [self.extraction.output]

    @property
    def cost(self) -> Cost:
        activations, get = self.extraction.activations, self.settings.get
        shape = (self.selection.words or USUAL_WORDS, activations.model.size.width)
        backend = get("backend", "conceptgrid")
        if self.method == "kmeans":
            restarts = get("restarts", 1)
            starts = restarts if isinstance(restarts, int) else len(restarts)
            found = cost.kmeans(*shape, get("n_clusters", 1), starts, get("effort", 3), backend)
        elif self.method == "leaders":
            found = cost.leaders(*shape, self.settings["groups"], backend)
        else:
            found = cost.ward(*shape, backend)
        return replace(found, memory=found.memory + word_bytes(self.rows))


@dataclass(frozen=True)
class Restart(Fit):
    OUTPUT = "results/clusterings/restarts/{job}.parquet"


@dataclass(frozen=True)
class FitKMeans(Fit):
    OUTPUT = "results/clusterings/kmeans/{job}.parquet"

    restarts: tuple[Restart, ...] = ()
    """If these are jobs of their own, this one only keeps the best."""

    @property
    def fit(self) -> Fit:
        """As a `Cut` has."""
        return self

    @property
    def inputs(self) -> list[Path]:
        return [restart.output for restart in self.restarts] or super().inputs

    @property
    def cost(self) -> Cost:
        return table_work(self.selection.words) if self.restarts else super().cost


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

    @property
    def cost(self) -> Cost:
        return table_work(self.fit.rows)


@dataclass(frozen=True)
class Align(Job):
    OUTPUT = "results/alignments/{job}"
    VERSION = 2

    clustering: Path
    tags: Corpus | Extract
    """The tagged train split; or the extraction, to align with its words' numbers of pieces."""
    thetas: tuple[float, ...]
    seed: int
    """For the shuffled clustering."""
    phrases: Phrases | None = None

    @property
    def by_text_labels(self) -> bool:
        return isinstance(self.tags, Corpus) and self.tags.excerpt.tags == TEXT_LABELS

    @property
    def inputs(self) -> list[Path]:
        return [self.clustering, self.tags.output]

    @property
    def cost(self) -> Cost:
        text = self.tags if isinstance(self.tags, Corpus) else self.tags.activations.text
        return table_work(_rows(text, self.phrases))


def _rows(text: Corpus, phrases: Phrases | None) -> int | None:
    return text.words and text.words * (phrases.longest if phrases else 1)


class Clusterings:
    def __init__(self, separate_restarts: bool = False) -> None:
        self._separate_restarts = separate_restarts
        self.kmeans = Stage[FitKMeans]()
        self.restarts = Stage[Restart]()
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
            if clusters > FULL_ENOUGH * settings["groups"]:  # Or the search may stop below K.
                settings["n_clusters"] = clusters
        version = (FitKMeans if method == "kmeans" else FitDendrogram).VERSION
        key = fingerprint(version, extraction.name, layer, selection.fingerprint, method, settings)
        prefix = f"{extraction.activations.model.slug}-layer{layer}-{method}"
        fit = (extraction, layer, selection, method, settings)
        if method == "kmeans":
            job = FitKMeans(f"{prefix}-k{clusters}-{key}", *fit)
            return self.kmeans.add(replace(job, restarts=self._restarts(job)))
        dendrogram = self.dendrograms.add(FitDendrogram(f"{prefix}-{key}", *fit))
        name = f"{prefix}-k{clusters}-{fingerprint(Cut.VERSION, key)}"
        return self.cuts.add(Cut(name, dendrogram, clusters))

    def _restarts(self, job: FitKMeans) -> tuple[Restart, ...]:
        count = job.settings.get("restarts", 1)
        restarts = []
        for number in range(count if self._separate_restarts and count > 1 else 0):
            # Not named after the count, so that raising it keeps the restarts that are done.
            fit = (job.layer, job.selection, job.method, job.settings | {"restarts": [number]})
            rows = job.selection.fingerprint
            key = fingerprint(job.VERSION, job.extraction.name, job.layer, rows, fit[-1])
            name = job.derived_name(f"restart{number}-{key}")
            restarts.append(self.restarts.add(Restart(name, job.extraction, *fit)))
        return tuple(restarts)

    def align(
        self,
        clustering: Job,
        tags: Corpus | Extract,
        thetas: tuple[float, ...],
        seed: int,
        phrases: Phrases | None,
    ) -> Align:
        key = fingerprint(Align.VERSION, clustering.name, tags.name, thetas, seed)
        name = clustering.derived_name(key)
        return self.alignments.add(Align(name, clustering.output, tags, thetas, seed, phrases))
