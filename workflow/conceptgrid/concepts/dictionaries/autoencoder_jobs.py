"""Jobs that store a dictionary beside its codes: our autoencoder, and a published one."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from conceptgrid.activations.stored import WORDS_FILE, open_layer
from conceptgrid.cluster.codes import Codes
from conceptgrid.cluster.dictionary import FittedDictionary
from conceptgrid.cluster.vectors import Vectors, unexplained
from conceptgrid.concepts.dictionaries.calibration import CalibratedDictionary, calibrate_stored
from conceptgrid.concepts.dictionaries.encoding import encode_rows
from conceptgrid.concepts.dictionaries.jobs import FitFlat, FittedRows
from conceptgrid.concepts.dictionaries.stored import StoredClustering, write_clustering
from conceptgrid.concepts.dictionaries.stored_dictionary import read_dictionary, write_dictionary
from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.cost import Cost, pieces_in, word_bytes
from conceptgrid.engine.job import Job, Stage
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

log = logging.getLogger(__name__)

# An autoencoder that leaves more of the variance unexplained was made for other states.
_WORST_FVU = 0.8
_CHECKED_ROWS = 2000


class LearnedDictionary(NamedTuple):
    """A dictionary that has just been fitted, with the (rows, units) codes of its rows."""

    dictionary: FittedDictionary
    codes: Codes
    """(rows, units) the codes of the rows that it was fitted to."""
    provenance: dict[str, Any] | None = None
    """What else to store with them."""


@dataclass(frozen=True)
class FitAutoencoder(FitFlat):
    """Trains our autoencoder. Its subclasses get their dictionaries in other ways."""

    RULE, OUTPUT = "sae", "autoencoders/{name}.parquet"
    KIND, STAGE, LIGHT = "clustering", Stage.CLUSTERING, True

    @property
    def dictionary_file(self) -> Path:
        return self.output.with_suffix(".safetensors")

    @property
    def outputs(self) -> list[Path]:
        return [self.output, self.dictionary_file]

    @property
    def active(self) -> int:
        return self.settings.get("n_active", 16)

    @property
    def stored(self) -> float:
        codes = (self.selection.words or 0) * self.active
        return 8 * self.units * self.extraction.model.size.width + 6 * codes

    def run(self) -> None:
        sample = self.sample()
        dictionary, codes, more = self.learn(sample)
        dead = 1 - len(np.unique(codes.indices)) / dictionary.n_units
        log.info(f"{dead:.1%} of {dictionary.n_units:,} units are active in no row")
        write_dictionary(self.dictionary_file, dictionary)
        provenance = self.provenance | {"dead": dead} | (more or {})
        write_clustering(
            self.output, StoredClustering(sample.words, sample.rows, codes, provenance)
        )

    def learn(self, sample: FittedRows) -> LearnedDictionary:
        """Give the fitted dictionary, and the codes of the sample."""
        estimator = self.estimator().fit(sample.vectors)
        return LearnedDictionary(estimator.dictionary_, estimator.codes_)

    def calibrated(self, members: StoredClustering, vectors: Vectors) -> CalibratedDictionary:
        dictionary = read_dictionary(self.dictionary_file, self.code_folders)
        return calibrate_stored(dictionary, self.dictionary_file, vectors, members.codes)


@dataclass(frozen=True)
class ApplyPublished(FitAutoencoder):
    """Encodes the rows with an autoencoder that another tool trained on the model's tokens."""

    published: PublishedAutoencoder = field(kw_only=True)

    @property
    def by_piece(self) -> bool:
        return True

    @property
    def needs(self) -> list[Job]:
        return [*super().needs, *self.extraction.model.needs]

    @property
    def cost(self) -> Cost:
        weights, pieces = self.published.latents * self.published.width, pieces_in(self.rows)
        held = 32 * weights + 2500 * pieces + word_bytes(self.rows)
        cost = self.extraction.model.size.forward(pieces, self.layer, held)
        return replace(cost, flops=cost.flops + 2 * pieces * weights)

    def learn(self, sample: FittedRows) -> LearnedDictionary:
        published = self.published
        if list(map(file_digest, published.files)) != self.settings["weights"]:
            raise InputError(
                f"The autoencoder {published.name} changed after this run began. Run again."
            )
        runtime = self.extraction.model.load(self.layer)
        dictionary = published.load_for(runtime, self.layer)
        starts_bare = not runtime.encode([["a"]]).inputs[0].positions[0]
        if starts_bare and published.expects_start_token:
            log.warning(
                f"The autoencoder {published.name} was trained after a start token, and the model "
                "is given none, so it rebuilds each first word badly. Set `start_token: true`."
            )
        corpus = read_words(self.extraction.output / WORDS_FILE)
        self._require_fit(dictionary, runtime, corpus)
        if not self.needs_model:
            return LearnedDictionary(dictionary, dictionary.encode(sample.vectors))
        # A sentence without a passage can only be read whole.
        return LearnedDictionary(dictionary, self._encode(dictionary, runtime, corpus)[sample.rows])

    def _encode(self, dictionary: FittedDictionary, runtime: "Runtime", words: Words) -> Codes:
        return encode_rows(dictionary, runtime, words, self.layer, self.extraction.pooling)

    def _require_fit(self, dictionary: FittedDictionary, runtime: "Runtime", corpus: Words) -> None:
        """Refuse an autoencoder that cannot rebuild the first rows of the store."""
        count = min(len(corpus), _CHECKED_ROWS)
        if corpus.spans is None:
            count = corpus.bounds[corpus.bounds <= count][-1] or corpus.bounds[1]
        first = corpus.take(np.arange(count))
        # A decoder's first position lies far from the others, and most training leaves it out.
        later = np.flatnonzero(first.position > 0 if first.position.any() else first.position == 0)
        vectors = open_layer(self.extraction.output, self.layer)[: len(first)][later]
        codes = self._encode(dictionary, runtime, first)[later]
        fvu = unexplained(vectors, lambda span, block: dictionary.rebuild(block, codes[span]))
        if not (fvu or 0) <= _WORST_FVU:
            raise InputError(
                f"The autoencoder {self.published.name} leaves {fvu:.0%} of the variance "
                f"unexplained in layer {self.layer} of {self.extraction.model.source.name!r}, so "
                "it was trained on another model, variant, layer or site. Check its `layers` and "
                "`variants`."
            )
