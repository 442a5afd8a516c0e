"""Fit a clustering to a layer, or cut one from a dendrogram."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from conceptgrid import cluster
from conceptgrid.activations.stored import WORDS_FILE, open_layer
from conceptgrid.concepts.stored.clusterings import (
    StoredClustering,
    read_clustering,
    read_dendrogram,
    write_clustering,
    write_dendrogram,
)
from conceptgrid.corpus.stored import read_words
from conceptgrid.corpus.word_table import Words
from conceptgrid.plan.clusterings import Cut, Fit, FitDendrogram, FitKMeans, Restart

log = logging.getLogger(__name__)

_ESTIMATORS = {"kmeans": "KMeans", "ward": "Ward", "leaders": "Leaders"}


def fit_kmeans(job: FitKMeans | Restart) -> None:
    if isinstance(job, FitKMeans) and job.restarts:
        found = (read_clustering(restart.output) for restart in job.restarts)
        best = min(found, key=lambda clustering: clustering.provenance["inertia"])
        provenance = best.provenance | {"settings": job.settings}
        write_clustering(job.output, replace(best, provenance=provenance))
        return
    estimator, words, rows, provenance = _fit(job)
    provenance["inertia"] = float(estimator.inertia_)
    write_clustering(job.output, StoredClustering(words, rows, estimator.labels_, provenance))


def fit_dendrogram(job: FitDendrogram) -> None:
    estimator, _, rows, provenance = _fit(job)
    write_dendrogram(job.output, estimator.dendrogram_, rows, provenance)


def cut(job: Cut) -> None:
    dendrogram, rows, provenance = read_dendrogram(job.fit.output)
    words = job.fit.selection.take(read_words(job.text.output))
    concepts = dendrogram.cut(job.clusters)
    if (found := len(np.unique(concepts))) < job.clusters:
        log.warning(f"Warning: {job.name} has only {found} distinct points, so as many concepts")
    write_clustering(job.output, StoredClustering(words, rows, concepts, provenance))


def _fit(job: Fit) -> tuple[Any, Words, np.ndarray, dict[str, Any]]:
    from conceptgrid.store.arrays import SelectedRows  # A cut needs no Zarr.

    store = open_layer(job.extraction.output, job.layer)
    corpus = read_words(job.extraction.output / WORDS_FILE)
    words = job.selection.take(corpus)
    rows = corpus.rows_of(words)
    # A dendrogram serves every K, so its estimator's own cut is a formality.
    estimator = getattr(cluster, _ESTIMATORS[job.method])(**{"n_clusters": 1, **job.settings})
    whole = len(rows) == len(store) and words.length is None
    estimator.fit(store if whole else SelectedRows(store, rows, words.length))
    provenance = {"store": str(store.path), "method": job.method, "settings": job.settings}
    return estimator, words, rows, provenance
