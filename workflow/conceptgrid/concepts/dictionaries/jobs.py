"""Jobs that cluster a layer."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from conceptgrid import cluster
from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.stored import WORDS_FILE, layer_path, open_layer
from conceptgrid.cluster.budget import FULL_ENOUGH, default_groups
from conceptgrid.cluster.methods import METHODS
from conceptgrid.concepts.config import Algorithm
from conceptgrid.concepts.dictionaries.stored import (
    StoredClustering,
    read_clustering,
    read_dendrogram,
    write_clustering,
    write_dendrogram,
)
from conceptgrid.concepts.tagged import tables_read
from conceptgrid.corpus.jobs import Selection
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.cost import USUAL_WORDS, Cost, table_work, word_bytes
from conceptgrid.engine.job import FITTING, Job
from conceptgrid.fingerprint import fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit(Job):
    """One estimator fitted to some rows of one layer."""

    IMPORTS = (*FITTING, "conceptgrid.cluster.kmeans")

    extraction: Extract
    layer: int
    selection: Selection
    method: str
    settings: dict[str, Any]
    """The estimator's arguments."""

    @cached_property
    def store(self) -> Path:
        return layer_path(self.extraction.output, self.layer)

    @property
    def scale(self) -> str | None:
        return self.settings.get("scale")

    @property
    def rows(self) -> int | None:
        """How many words and phrases its tables hold at most."""
        words, phrases = self.extraction.text.words, self.selection.phrases
        return words and words * (phrases.longest if phrases else 1)

    @property
    def needs(self) -> list[Job]:
        return [self.extraction, *tables_read(self.selection)]

    @property
    def cost(self) -> Cost:
        shape = (self.selection.words or USUAL_WORDS, self.extraction.model.size.width)
        found = METHODS[self.method].cost(*shape, self.settings)
        return replace(found, memory=found.memory + word_bytes(self.rows))

    def run(self) -> None:
        estimator, words, rows, provenance = self.fitted()
        write_clustering(self.output, StoredClustering(words, rows, estimator.labels_, provenance))

    def fitted(self) -> tuple[Any, Words, np.ndarray, dict[str, Any]]:
        """The estimator, its words, their rows in the store, and the provenance."""
        from conceptgrid.store.arrays import SelectedRows

        store = open_layer(self.extraction.output, self.layer)
        corpus = read_words(self.extraction.output / WORDS_FILE)
        words = self.selection.take(corpus)
        rows = corpus.rows_of(words)
        # A dendrogram serves every K, so its estimator's own cut is a formality.
        kind = getattr(cluster, METHODS[self.method].estimator)
        estimator = kind(**{"n_clusters": 1, **self.settings})
        whole = len(rows) == len(store) and words.length is None
        estimator.fit(store if whole else SelectedRows(store, rows, words.length))
        provenance: dict[str, Any] = {"store": str(store.path), "method": self.method}
        provenance["settings"] = self.settings
        if hasattr(estimator, "inertia_") and not METHODS[self.method].dendrogram:
            provenance["inertia"] = float(estimator.inertia_)
        return estimator, words, rows, provenance


@dataclass(frozen=True)
class Restart(Fit):
    RULE, OUTPUT = "kmeans_restart", "clusterings/restarts/{name}.parquet"


@dataclass(frozen=True)
class FitFlat(Fit):
    """For K-Means, and any other method that is fitted anew for each K."""

    RULE, OUTPUT, KEPT = "kmeans", "clusterings/{method}/{name}.parquet", True

    restarts: tuple[Restart, ...] = ()
    """If these are jobs of their own, this one only keeps the best."""

    @property
    def fit(self) -> Fit:
        """As a `Cut` has."""
        return self

    @property
    def needs(self) -> list[Job]:
        return [*self.restarts] or super().needs

    @property
    def cost(self) -> Cost:
        return table_work(self.selection.words) if self.restarts else super().cost

    def run(self) -> None:
        if not self.restarts:
            return super().run()
        found = (read_clustering(restart.output) for restart in self.restarts)
        best = min(found, key=lambda clustering: clustering.provenance["inertia"])
        provenance = best.provenance | {"settings": self.settings}
        write_clustering(self.output, replace(best, provenance=provenance))


@dataclass(frozen=True)
class FitDendrogram(Fit):
    RULE, OUTPUT = "dendrogram", "dendrograms/{name}.npz"

    def run(self) -> None:
        estimator, _, rows, provenance = self.fitted()
        write_dendrogram(self.output, estimator.dendrogram_, rows, provenance)


@dataclass(frozen=True)
class Cut(Job):
    RULE, OUTPUT, KEPT = "cut", "clusterings/cuts/{name}.parquet", True

    fit: FitDendrogram
    clusters: int

    @property
    def needs(self) -> list[Job]:
        return [self.fit, self.fit.extraction.text, *tables_read(self.fit.selection)]

    @property
    def cost(self) -> Cost:
        return table_work(self.fit.rows)

    def run(self) -> None:
        dendrogram, rows, provenance = read_dendrogram(self.fit.output)
        words = self.fit.selection.take(read_words(self.fit.extraction.text.output))
        concepts = dendrogram.cut(self.clusters)
        if (found := len(np.unique(concepts))) < self.clusters:
            log.warning(
                f"Warning: {self.name} has only {found} distinct points, so as many concepts"
            )
        write_clustering(self.output, StoredClustering(words, rows, concepts, provenance))


Clustering = FitFlat | Cut


def plan_clustering(
    extraction: Extract,
    layer: int,
    selection: Selection,
    algorithm: Algorithm,
    clusters: int,
    seed: int,
    separate_restarts: bool,
    more: dict[str, Any],
    flat: type[FitFlat],
) -> Clustering:
    """`more` are settings beside the algorithm's own. `flat` is the job, unless it is a cut."""
    name, method, settings = algorithm.method, METHODS[algorithm.method], algorithm.settings | more
    if not method.dendrogram:
        settings["n_clusters"] = clusters
    if method.seeded and not algorithm.weights:  # Otherwise the seeds share the job.
        settings["random_state"] = seed
    if (
        "groups" in method.settings
    ):  # Resolved here, so that each K with this budget shares the job.
        settings.setdefault("groups", default_groups(selection.words or 4 * clusters, clusters))
        if clusters > FULL_ENOUGH * settings["groups"]:  # Or the search may stop below K.
            settings["n_clusters"] = clusters
    prefix, fit = (
        f"{extraction.model.slug}-layer{layer}-{name}",
        (extraction, layer, selection, name),
    )
    version = (FitDendrogram if method.dendrogram else flat).VERSION
    rows = (version, extraction.name, layer, selection.fingerprint)
    key = fingerprint(*rows, name, settings)
    if method.dendrogram:
        dendrogram = FitDendrogram(f"{prefix}-{key}", *fit, settings)
        return Cut(f"{prefix}-k{clusters}-{fingerprint(Cut.VERSION, key)}", dendrogram, clusters)
    count, restarts = settings.get("restarts", 1), []
    for number in range(count if separate_restarts and count > 1 else 0):
        # Not named after the count, so that raising it keeps the restarts that are done.
        own = settings | {"restarts": [number]}
        own_name = f"{prefix}-k{clusters}-restart{number}-{fingerprint(*rows, own)}"
        restarts.append(Restart(own_name, *fit, own))
    return flat(f"{prefix}-k{clusters}-{key}", *fit, settings, tuple(restarts))
