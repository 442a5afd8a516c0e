"""The job that describes a clustering's concepts from its vectors, for new words to join."""

import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from conceptgrid.activations.stored import WORDS_FILE, open_layer
from conceptgrid.cluster.prototypes import Prototypes
from conceptgrid.concepts.dictionaries.jobs import Clustering, Cut, Fit
from conceptgrid.concepts.dictionaries.stored import (
    read_clustering,
)
from conceptgrid.concepts.profiles.members import profile_concepts
from conceptgrid.concepts.profiles.stored import write_profile
from conceptgrid.corpus.words.phrases import with_phrases
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.engine.cost import MB, PLAIN, USUAL_WORDS, Cost, word_bytes
from conceptgrid.engine.job import Job
from conceptgrid.fingerprint import fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Profile(Job):
    """All that needs a clustering's vectors. Tags, thetas and users' names play no part in it."""

    RULE, OUTPUT, KEPT = "profile", "profiles/{name}", True
    VERSION = 4
    PROTOTYPES = 8
    """How many times deeper than K a dendrogram is cut for prototypes."""
    CHECKED_WORDS = 10_000
    HELD_BYTES = 200 * MB

    clustering: Clustering

    @classmethod
    def plan(cls, clustering: Clustering) -> Self:
        return cls(clustering.derived_name(fingerprint(cls.VERSION, clustering.name)), clustering)

    @property
    def fit(self) -> Fit:
        return self.clustering.fit

    @property
    def needs(self) -> list[Job]:
        return [self.clustering, self.fit, self.fit.extraction]

    @property
    def _prototypes(self) -> tuple[int, int]:
        """How many concepts, and how many prototypes."""
        job = self.clustering
        k = job.clusters if isinstance(job, Cut) else job.settings["n_clusters"]
        return k, k * (self.PROTOTYPES if isinstance(job, Cut) else 1)

    @property
    def cost(self) -> Cost:
        (k, prototypes), model = self._prototypes, self.fit.extraction.model
        words, width = self.fit.selection.words or USUAL_WORDS, model.size.width
        held = min(4 * words * width, self.HELD_BYTES) + prototypes * (24 * width + 20_000)
        flops = 2 * width * (words * k + self.CHECKED_WORDS * prototypes)
        memory = PLAIN + 2 * word_bytes(self.fit.rows) + held
        return Cost(memory, flops, disk=12 * words * width)

    @property
    def stored(self) -> float:
        return (
            self._prototypes[1] * 4 * self.fit.extraction.model.size.width
            + 1200 * self._prototypes[0]
        )

    def run(self) -> None:
        from conceptgrid.store.arrays import SelectedRows

        clustering = read_clustering(self.clustering.output)
        store = open_layer(self.fit.extraction.output, self.fit.layer)
        words, rows = read_words(self.fit.store.parent / WORDS_FILE), clustering.rows
        vectors: Any = SelectedRows(store, rows, clustering.words.length)
        if 4 * len(rows) * store.shape[1] <= self.HELD_BYTES:
            vectors = vectors[:]
        fitted = self.clustering.calibrated(clustering, vectors)
        log.info(f"{fitted.check['agreement']:.1%} of the words return to their own concept")

        source = store.attributes
        about = {key: source.get(key) for key in ("model", "commit", "source", "pooling", "layer")}
        about |= self.fit.reading(words, store)
        units = with_phrases(words, self.fit.selection.phrases)
        rows = units.rows_of(clustering.words)
        text = self.fit.extraction.text.name if units is words else units.fingerprint()
        kept = np.flatnonzero(clustering.concepts >= 0)
        vectors = vectors if len(kept) == len(rows) else vectors[:][kept]
        concepts = clustering.concepts[kept]
        parts = np.unique(concepts, return_inverse=True)[1]
        centres = Prototypes.of(vectors, concepts, parts, self.fit.scale)
        profiles = profile_concepts(text, units, rows[kept], concepts, vectors, centres)
        write_profile(self.output, fitted, about, profiles)
