"""The job that trains our autoencoder on more text than is stored, as the model reads it."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from conceptgrid.cluster.budget import buffer_rows, stream_batch
from conceptgrid.cluster.methods import autoencoder_cost
from conceptgrid.concepts.dictionaries.autoencoder_jobs import FitAutoencoder, LearnedDictionary
from conceptgrid.concepts.dictionaries.jobs import FittedRows
from conceptgrid.concepts.dictionaries.training_text import (
    CHUNK_ROWS,
    StoredTrainingText,
    TextChunk,
    TrainingText,
    read_chunks,
)
from conceptgrid.engine.cost import USUAL_WORDS, WITH_TORCH, Cost, pieces_in, word_bytes
from conceptgrid.engine.job import MODELS, Job
from conceptgrid.store.atomic import checkpointing, partial_path, require_space

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger(__name__)

# The model finds good batches among the inputs of this many chunks.
_CHUNKS_AT_ONCE = 4
# A short stream is repeated until it has this many rows, which make 200 steps.
_FEWEST_ROWS = 102_400
_CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class StreamAutoencoder(FitAutoencoder):
    """The stored rows give the scaling, the start and the stored codes. The rest is streamed."""

    IMPORTS = (*MODELS, "conceptgrid.cluster.sae")

    texts: tuple[TrainingText, ...] = field(kw_only=True)

    @property
    def needs(self) -> list[Job]:
        return [*super().needs, *self.extraction.model.needs, *self.texts]

    @property
    def words(self) -> int:
        """About how many words its text has."""
        return sum(each.text.size for each in self.texts) or USUAL_WORDS

    def _epochs(self, rows: float) -> int:
        return self.settings.get("epochs") or math.ceil(_FEWEST_ROWS / max(1, rows))

    @property
    def _checkpoint_bytes(self) -> int:
        """Two matrices, each with Adam's two moments."""
        return 24 * self.units * self.extraction.model.size.width

    @property
    def cost(self) -> Cost:
        size, rows = self.extraction.model.size, sum(x.rows for x in self.texts) or USUAL_WORDS
        epochs, stored = self._epochs(rows), self.selection.words or USUAL_WORDS
        seen = int(epochs * rows)
        own = autoencoder_cost(stored, size.width, self.settings, seen, stream_batch(seen))
        states = 4 * size.width * (buffer_rows(seen, size.width) + 2 * _CHUNKS_AT_ONCE * CHUNK_ROWS)
        held = own.memory - WITH_TORCH + states + word_bytes(self.rows)
        pieces, longest = epochs * pieces_in(self.words), self.extraction.text.longest // 3
        cost = size.forward(pieces, self.layer, held, longest)
        # A forecast expects half of a fit's flops, but the model's pass takes all of its own.
        return replace(cost, flops=2 * cost.flops + own.flops, disk=cost.disk + own.disk)

    @property
    def scratch(self) -> float:
        return 2 * self._checkpoint_bytes  # A checkpoint is written beside the one before it.

    def run(self) -> None:
        with checkpointing(self.output) as folder:
            written = self._checkpoint_bytes if (folder / _CHECKPOINT).exists() else 0
            require_space(folder, int(self.stored + self.scratch - written))
            super().run()

    def learn(self, sample: FittedRows) -> LearnedDictionary:
        text = StoredTrainingText([each.output for each in self.texts])
        epochs, estimator = self._epochs(text.rows), self.estimator().set_params(epochs=None)
        log.info(f"Streaming {text.rows:,} rows from {len(self.texts):,} shards. Epochs: {epochs}")
        runtime, pooling = self.extraction.model.load(self.layer), self.extraction.pooling

        def blocks(first: int) -> Iterator["Tensor"]:
            for chunks in islice(self._schedule(text), first, None):
                yield runtime.pooled(read_chunks(chunks), [self.layer], pooling)[self.layer]

        checkpoint = partial_path(self.output) / _CHECKPOINT
        estimator.fit_stream(sample.vectors, blocks, epochs * text.rows, checkpoint)
        streamed: dict[str, Any] = {"streamed_rows": text.rows, "epochs": epochs}
        return LearnedDictionary(estimator.dictionary_, estimator.codes_, streamed)

    def _schedule(self, text: StoredTrainingText) -> Iterator[list[TextChunk]]:
        """Yield the chunks that the model reads at once, for one epoch after another."""
        for epoch in range(self._epochs(text.rows)):
            order = text.interleaved(np.random.default_rng([self.settings["random_state"], epoch]))
            for start in range(0, len(order), _CHUNKS_AT_ONCE):
                yield order[start : start + _CHUNKS_AT_ONCE]
