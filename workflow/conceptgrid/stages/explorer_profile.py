"""Describe a clustering's concepts from its vectors, and prepare it for new words."""

import logging
from typing import Any

import numpy as np

from conceptgrid.activations.stored import WORDS_FILE
from conceptgrid.concepts.assignment import Assigner, calibrate
from conceptgrid.concepts.portraits import portray
from conceptgrid.concepts.stored.clusterings import (
    StoredClustering,
    read_clustering,
    read_dendrogram,
)
from conceptgrid.concepts.stored.profiles import write_profile
from conceptgrid.corpus.phrases import with_phrases
from conceptgrid.corpus.stored import read_words
from conceptgrid.plan.clusterings import Cut
from conceptgrid.plan.explorer_jobs import Profile
from conceptgrid.store.arrays import SelectedRows, StoredArray

log = logging.getLogger(__name__)


def profile(job: Profile) -> None:
    clustering = read_clustering(job.clustering.output)
    store = StoredArray(job.store, "activations", output=job.store.parent)
    words, rows = read_words(job.store.parent / WORDS_FILE), clustering.rows
    vectors: Any = SelectedRows(store, rows, clustering.words.length)
    parts = _parts(job, clustering)
    checked = np.sort(np.random.default_rng(0).permutation(len(rows))[: job.CHECKED_WORDS])
    if 4 * len(rows) * store.shape[1] <= job.HELD_BYTES:
        vectors = vectors[:]
        sample = vectors[checked]
    else:
        sample = SelectedRows(store, rows[checked], clustering.words.take(checked).length)

    assigner = Assigner.fit(vectors, clustering.concepts, parts, job.fit.settings.get("scale"))
    assigner, check = calibrate(assigner, sample, parts[checked])
    log.info(f"{check['agreement']:.1%} of {len(checked):,} words return to their own concept")

    source = store.attributes
    about = {key: source.get(key) for key in ("model", "commit", "pooling", "layer")}
    # `explain` computes this vector again, to see that it has the model that was clustered.
    sentence = words.word[: words.bounds[1]]
    about |= {"check": check, "reference": {"sentence": sentence, "vector": store[:1][0].tolist()}}
    units = with_phrases(words, job.fit.selection.phrases)
    rows = units.rows_of(clustering.words)
    text = job.fit.extraction.activations.text.name if units is words else units.fingerprint()
    portraits = portray(text, units, rows, clustering.concepts, vectors, assigner)
    write_profile(job.output, assigner, about, portraits)


def _parts(job: Profile, clustering: StoredClustering) -> np.ndarray:
    found, parts = np.unique(clustering.concepts, return_inverse=True)
    if not isinstance(job.clustering, Cut):
        return parts
    dendrogram = read_dendrogram(job.fit.output)[0]
    return dendrogram.cut(min(job.PROTOTYPES * len(found), len(dendrogram.linkage) + 1))
