"""The job that describes a clustering's concepts from its vectors, for new words to join."""

import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from conceptgrid.activations.stored import WORDS_FILE, open_layer
from conceptgrid.concepts.dictionaries.assignment import NEAR_SHARE, Assigner, calibrate
from conceptgrid.concepts.dictionaries.autoencoder_jobs import FitAutoencoder
from conceptgrid.concepts.dictionaries.jobs import Clustering, Cut, Fit
from conceptgrid.concepts.dictionaries.stored import (
    StoredClustering,
    read_clustering,
    read_dendrogram,
)
from conceptgrid.concepts.profiles.members import profile_concepts
from conceptgrid.concepts.profiles.stored import write_profile
from conceptgrid.corpus.words.phrases import with_phrases
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.engine.cost import MB, PLAIN, USUAL_WORDS, Cost, word_bytes
from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.fingerprint import fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Profile(Job):
    """All that needs a clustering's vectors. Tags, thetas and users' names play no part in it."""

    RULE, OUTPUT, KEPT = "profile", "profiles/{name}", True
    VERSION = 3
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
        parts = self._parts(clustering)
        checked = np.sort(np.random.default_rng(0).permutation(len(rows))[: self.CHECKED_WORDS])
        if 4 * len(rows) * store.shape[1] <= self.HELD_BYTES:
            vectors = vectors[:]
            sample = vectors[checked]
        else:
            sample = SelectedRows(store, rows[checked], clustering.words.take(checked).length)

        assigner = Assigner.fit(vectors, clustering.concepts, parts, self.fit.scale)
        more: dict[str, Any] = {}
        if isinstance(self.fit, FitAutoencoder):
            check, more = _check_latents(self.fit, clustering.concepts, sample, checked)
        else:
            assigner, check = calibrate(assigner, sample, parts[checked])
        log.info(f"{check['agreement']:.1%} of {len(checked):,} words return to their own concept")

        source = store.attributes
        about = {key: source.get(key) for key in ("model", "commit", "source", "pooling", "layer")}
        # `explain` computes this vector again, to see that it has the model that was clustered.
        sentence = words.word[: words.bounds[1]]
        about |= more | {
            "check": check,
            "reference": {"sentence": sentence, "vector": store[:1][0].tolist()},
        }
        units = with_phrases(words, self.fit.selection.phrases)
        rows = units.rows_of(clustering.words)
        text = self.fit.extraction.text.name if units is words else units.fingerprint()
        profiles = profile_concepts(text, units, rows, clustering.concepts, vectors, assigner)
        write_profile(self.output, assigner, about, profiles)

    def _parts(self, clustering: StoredClustering) -> np.ndarray:
        found, parts = np.unique(clustering.concepts, return_inverse=True)
        if not isinstance(self.clustering, Cut):
            return parts
        dendrogram = read_dendrogram(self.fit.output)[0]
        return dendrogram.cut(min(self.PROTOTYPES * len(found), len(dendrogram.linkage) + 1))


def _check_latents(
    fit: FitAutoencoder, concepts: np.ndarray, sample: Any, checked: np.ndarray
) -> tuple[dict[str, Any], dict[str, Any]]:
    """As `calibrate`, but no word can be left out of a trained network. Also where that lies."""
    from conceptgrid.concepts.dictionaries.latents import LatentAssigner
    from conceptgrid.concepts.dictionaries.stored_autoencoders import read_coder, read_codes

    assigner = LatentAssigner(read_coder(fit.autoencoder), np.unique(concepts))
    codes = read_codes(fit.autoencoder)[checked] if assigner.coder.by_piece else None
    found = assigner.assign(sample, codes)
    check = {
        "prototypes": len(assigner.concepts),
        "checked_words": len(checked),
        "agreement": float(np.mean(found.concept == concepts[checked])),
    } | dict.fromkeys(("left_out_agreement", "confident", "confident_agreement"))
    reach = float(np.quantile(found.distance, NEAR_SHARE, method="higher"))
    return check, {"reach": reach, "autoencoder": fit.autoencoder.relative_to(RESULTS).as_posix()}
