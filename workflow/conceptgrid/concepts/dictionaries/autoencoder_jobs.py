"""The job that trains an autoencoder, or applies a trained one, and labels the words by it."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from conceptgrid.activations.stored import WORDS_FILE, open_layer
from conceptgrid.concepts.dictionaries.assignment import unexplained
from conceptgrid.concepts.dictionaries.jobs import FitFlat
from conceptgrid.concepts.dictionaries.stored import StoredClustering, write_clustering
from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.cost import Cost, pieces_in, word_bytes
from conceptgrid.engine.job import Job
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest

log = logging.getLogger(__name__)

# An autoencoder that leaves more of the variance unexplained was made for other states.
_WORST_FVU = 0.8
_CHECKED_WORDS = 2000


@dataclass(frozen=True)
class FitAutoencoder(FitFlat):
    RULE, OUTPUT = "sae", "autoencoders/{name}.parquet"

    published: PublishedAutoencoder | None = None

    @property
    def autoencoder(self) -> Path:
        return self.output.with_suffix(".safetensors")

    @property
    def outputs(self) -> list[Path]:
        return [self.output, self.autoencoder]

    @property
    def needs(self) -> list[Job]:
        return [*super().needs, *(self.extraction.model.needs if self.published else ())]

    @property
    def cost(self) -> Cost:
        if self.published is None:
            return super().cost
        weights, pieces = self.published.latents * self.published.width, pieces_in(self.rows)
        held = 32 * weights + 2500 * pieces + word_bytes(self.rows)
        cost = self.extraction.model.size.forward(pieces, self.layer, held)
        return replace(cost, flops=cost.flops + 2 * pieces * weights)

    @property
    def stored(self) -> float:
        codes = (self.selection.words or 0) * self.settings.get("n_active", 16)
        return 8 * (self.settings["n_clusters"] * self.extraction.model.size.width + codes)

    def run(self) -> None:
        from conceptgrid.cluster.coder import strongest
        from conceptgrid.concepts.dictionaries.stored_autoencoders import write_autoencoder

        if self.published is None:
            estimator, words, rows, provenance = self.fitted()
            coder, codes = estimator._coder, estimator._codes
        else:
            corpus = read_words(self.extraction.output / WORDS_FILE)
            rows = corpus.rows_of(words := self.selection.take(corpus))
            coder, codes = self._applied(self.published, corpus, rows)
            provenance = {"store": str(self.store), "method": "sae", "settings": self.settings}
        dead = 1 - len(np.unique(codes.indices)) / len(coder)
        log.info(f"{dead:.1%} of {len(coder):,} latents are active on no word")
        write_autoencoder(self.autoencoder, coder, codes)
        clustering = StoredClustering(words, rows, strongest(codes), provenance | {"dead": dead})
        write_clustering(self.output, clustering)

    def codes(self, coder: Any, words: Words, runtime: Any = None) -> Any:
        """Of a table of whole sentences, for an autoencoder that was trained on pieces."""
        from conceptgrid.concepts.dictionaries.latents import pooled_codes

        sentences, pooling = words.by_sentence(words.word), self.extraction.pooling
        runtime = runtime or self.extraction.model.load(self.layer)
        return pooled_codes(coder, runtime, sentences, self.layer, pooling)

    def _applied(
        self, published: PublishedAutoencoder, corpus: Words, rows: np.ndarray
    ) -> tuple[Any, Any]:
        if list(map(file_digest, published.files)) != self.settings["weights"]:
            raise InputError(
                f"The autoencoder {published.name} changed after this run began. Run again."
            )
        runtime = self.extraction.model.load(self.layer)
        coder = published.load_for(runtime, self.layer)
        starts_bare = not runtime.encode([["a"]]).inputs[0].positions[0]
        if starts_bare and published.settings.get("prepend_bos"):
            log.warning(
                f"The autoencoder {published.name} was trained after a start token, and the model is "
                "given none, so it rebuilds each first word badly. Set `start_token: true`."
            )
        first = corpus.take(
            np.arange(corpus.bounds[corpus.bounds <= _CHECKED_WORDS][-1] or len(corpus))
        )
        # A decoder's first position lies far from the others, and most training leaves it out.
        later = np.flatnonzero(first.position > 0 if first.position.any() else first.position == 0)
        vectors = open_layer(self.extraction.output, self.layer)[: len(first)][later]
        codes = self.codes(coder, first, runtime)[later]
        fvu = unexplained(vectors, lambda span, block: coder.rebuild(block, codes[span]))
        if not (fvu or 0) <= _WORST_FVU:
            raise InputError(
                f"The autoencoder {published.name} leaves {fvu:.0%} of the variance unexplained in "
                f"layer {self.layer} of {self.extraction.model.source.name!r}, so it was trained "
                "on another model, variant, layer or site. Check its `layers` and `variants`."
            )
        return coder, self.codes(coder, corpus, runtime)[rows]
