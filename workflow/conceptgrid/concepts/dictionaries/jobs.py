"""Jobs that cluster a layer, and what every job that fits a dictionary has."""

import logging
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from conceptgrid import cluster
from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.stored import WORDS_FILE, layer_path, open_layer
from conceptgrid.activations.tokens import Tokens
from conceptgrid.cluster.codes import one_hot
from conceptgrid.cluster.methods import METHODS
from conceptgrid.cluster.prototypes import PARTS
from conceptgrid.cluster.vectors import Vectors
from conceptgrid.concepts.dictionaries.calibration import CalibratedDictionary, calibrate_clusters
from conceptgrid.concepts.dictionaries.reading import RowRecipe, reference_of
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
from conceptgrid.engine.job import FITTING, Job, Stage

log = logging.getLogger(__name__)

# A row of a stored clustering takes about this much on disk.
_ROW_BYTES = 9


class FittedRows(NamedTuple):
    """The rows that a dictionary is fitted to."""

    words: Words
    rows: np.ndarray
    """(rows,) each one's row in the activation store."""
    vectors: Vectors


@dataclass(frozen=True)
class Fit(Job):
    """One method, fitted to some rows of one layer."""

    IMPORTS: ClassVar[tuple[str, ...]] = (*FITTING, "conceptgrid.cluster.kmeans")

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
    def active(self) -> int:
        """About how many units are active in a row."""
        return 1

    @property
    def seeded(self) -> bool:
        """Whether it is given a seed."""
        return "random_state" in self.settings

    @property
    def code_folders(self) -> tuple[Path, ...]:
        """Where the files of a user's own method lie."""
        return ()

    @property
    def by_piece(self) -> bool:
        """Whether its dictionary encodes only tokens, and no vector that is pooled from several."""
        return False

    @property
    def needs_model(self) -> bool:
        """Whether the stored vectors of some rows are not enough to encode them."""
        return self.by_piece and not isinstance(self.extraction.text, Tokens)

    @property
    def needs(self) -> list[Job]:
        return [self.extraction, *tables_read(self.selection)]

    @property
    def cost(self) -> Cost:
        shape = (self.selection.words or USUAL_WORDS, self.extraction.model.size.width)
        found = METHODS[self.method].cost(*shape, self.settings)
        return replace(found, memory=found.memory + word_bytes(self.rows))

    @property
    def stored(self) -> float:
        return _ROW_BYTES * (self.selection.words or USUAL_WORDS)

    @property
    def provenance(self) -> dict[str, Any]:
        return {"store": str(self.store), "method": self.method, "settings": self.settings}

    def run(self) -> None:
        words, rows, vectors = self.sample()
        estimator, provenance = self.estimator().fit(vectors), self.provenance
        if hasattr(estimator, "inertia_"):
            provenance["inertia"] = float(estimator.inertia_)
        codes = one_hot(estimator.labels_)
        write_clustering(self.output, StoredClustering(words, rows, codes, provenance))

    def sample(self) -> FittedRows:
        from conceptgrid.store.arrays import SelectedRows

        store = open_layer(self.extraction.output, self.layer)
        corpus = read_words(self.extraction.output / WORDS_FILE)
        words = self.selection.take(corpus)
        rows = corpus.rows_of(words)
        whole = len(rows) == len(store) and words.length is None
        return FittedRows(words, rows, store if whole else SelectedRows(store, rows, words.length))

    def estimator(self) -> Any:
        """Make the method's estimator, which is not fitted yet."""
        # A dendrogram serves every K, so its estimator's own cut is a formality.
        kind = getattr(cluster, METHODS[self.method].estimator)
        return kind(**{"n_clusters": 1, **self.settings})

    def reading(self, words: Words, store: Vectors) -> dict[str, Any]:
        """Say what a profile must know to read new text. `words` is the whole store's table."""
        text = self.extraction.text
        unit = "token" if isinstance(text, Tokens) else "word"
        reading = RowRecipe(unit, text.forms, text.excerpt.roles)
        return {"reading": asdict(reading), "reference": reference_of(words, store)}


@dataclass(frozen=True)
class Restart(Fit):
    """One start of K-Means, as a job of its own."""

    RULE, OUTPUT = "kmeans_restart", "clusterings/restarts/{name}.parquet"
    KIND, STAGE, LIGHT = "restarts", Stage.CLUSTERING, True


@dataclass(frozen=True)
class FitFlat(Fit):
    """Fits K-Means, or any other method that is fitted anew for each K."""

    RULE, OUTPUT, IS_TARGET = "kmeans", "clusterings/{method}/{name}.parquet", True
    KIND, STAGE, LIGHT = "clustering", Stage.CLUSTERING, True

    restarts: tuple[Restart, ...] = ()
    """If these are jobs of their own, this one only keeps the best."""

    @property
    def fit(self) -> Fit:
        """The job that does the fitting. It is another job only for a `Cut`."""
        return self

    @property
    def units(self) -> int:
        """How many units it will have, as far as planning knows."""
        return self.settings["n_clusters"]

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

    def calibrated(self, members: StoredClustering, vectors: Vectors) -> CalibratedDictionary:
        """Give the dictionary of what the job stored. `vectors` are those of its rows."""
        parts = np.unique(members.concepts, return_inverse=True)[1]
        return calibrate_clusters(vectors, members.concepts, parts, self.scale)


@dataclass(frozen=True)
class FitDendrogram(Fit):
    """Fits a tree of merges, which is then cut for every K."""

    RULE, OUTPUT = "dendrogram", "dendrograms/{name}.npz"
    KIND, STAGE, LIGHT = "dendrogram", Stage.CLUSTERING, True

    @property
    def stored(self) -> float:
        """Each leaf has a merge of four numbers, and each row its place and its leaf."""
        rows = self.selection.words or USUAL_WORDS
        return 32 * min(rows, self.settings.get("groups") or rows) + 16 * rows

    def run(self) -> None:
        _, rows, vectors = self.sample()
        dendrogram = self.estimator().fit(vectors).dendrogram_
        write_dendrogram(self.output, dendrogram, rows, self.provenance)


@dataclass(frozen=True)
class Cut(Job):
    """Cuts a dendrogram into K clusters."""

    RULE, OUTPUT, IS_TARGET = "cut", "clusterings/cuts/{name}.parquet", True
    KIND, STAGE, LIGHT = "clustering", Stage.CLUSTERING, True

    fit: FitDendrogram
    clusters: int

    @property
    def units(self) -> int:
        return self.clusters

    @property
    def needs(self) -> list[Job]:
        return [self.fit, self.fit.extraction.text, *tables_read(self.fit.selection)]

    @property
    def cost(self) -> Cost:
        return table_work(self.fit.rows)

    @property
    def stored(self) -> float:
        return _ROW_BYTES * (self.fit.selection.words or USUAL_WORDS)

    def run(self) -> None:
        dendrogram, rows, provenance = read_dendrogram(self.fit.output)
        words = self.fit.selection.take(read_words(self.fit.extraction.text.output))
        concepts = dendrogram.cut(self.clusters)
        if (found := len(np.unique(concepts))) < self.clusters:
            log.warning(
                f"Warning: {self.name} has only {found} distinct points, so as many concepts"
            )
        write_clustering(self.output, StoredClustering(words, rows, one_hot(concepts), provenance))

    def calibrated(self, members: StoredClustering, vectors: Vectors) -> CalibratedDictionary:
        """Give the dictionary of what the job stored. Its prototypes come from a deeper cut."""
        dendrogram = read_dendrogram(self.fit.output)[0]
        parts = dendrogram.finer_cut(PARTS * members.codes.shape[1])
        return calibrate_clusters(vectors, members.concepts, parts, self.fit.scale)


Clustering = FitFlat | Cut
"""A job that stores the codes of its rows."""
