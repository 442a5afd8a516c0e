"""The text that an autoencoder streams: each shard tokenised once, and stored in a random order.

Files are often sorted by topic, and a shard is consecutive text. Training takes a small chunk of
each shard in turn, so that every stretch of the stream is a sample of the whole corpus.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.tokens import Tokens
from conceptgrid.corpus.records import Notes
from conceptgrid.corpus.streaming.shards import ShardText
from conceptgrid.engine.cost import Cost, pieces_in, table_work
from conceptgrid.engine.job import MODELS, Job, Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import PlannedModel
from conceptgrid.models.text.inputs import Encoded, ModelInput
from conceptgrid.store.sorted_tables import SortedTable, write_sorted

log = logging.getLogger(__name__)

CHUNK_ROWS = 4096
"""About how many rows are read from one shard at a time."""
_FORMAT = "training text"
_PIECE_BYTES = 2


@dataclass(frozen=True)
class TrainingText(Job):
    """Stores the model's inputs for one shard. All layers, sizes and seeds share them."""

    RULE, OUTPUT = "training_text", "autoencoders/texts/{name}.parquet"
    KIND, STAGE, LIGHT = "training_text", Stage.READING, True
    IMPORTS = MODELS

    model: PlannedModel
    text: ShardText
    tokens: bool
    """Whether its rows are tokens, and not words."""
    forms: tuple[str, ...]
    seed: int

    @classmethod
    def plan(cls, extraction: Extract, text: ShardText) -> Self:
        """Plan a shard whose rows are of the kind that `extraction` stores."""
        model, stored = extraction.model, extraction.text
        settings = (isinstance(stored, Tokens), stored.forms, stored.excerpt.seed)
        templates = model.template_parts(stored.forms, windowed=False)
        key = fingerprint(cls.RULE, cls.VERSION, model.fingerprint, templates, text.key, settings)
        return cls(f"{model.slug}-{key}", model, text, *settings)

    @property
    def needs(self) -> list[Job]:
        return [*self.model.needs, *self.text.needs]

    @property
    def rows(self) -> float:
        """About how many rows it has."""
        return pieces_in(self.text.size) if self.tokens else self.text.size

    @property
    def cost(self) -> Cost:
        reading, loading = table_work(self.text.size), self.model.size.forward(0, 1)
        memory = loading.memory + 2 * (reading.memory - Cost().memory)
        return replace(reading, memory=memory, flops=3 * reading.flops, disk=loading.disk)

    @property
    def stored(self) -> float:
        return _PIECE_BYTES * pieces_in(self.text.size)

    def run(self) -> None:
        words = self.text.read(notes := Notes())
        for warning in notes.warnings:
            log.warning(f"Warning: {warning}")
        if self.model.template_parts(self.forms, windowed=False):
            self.model.require_unchanged("templates")
        # Where a long passage is cut depends on whether the model is causal, which a trial shows.
        runtime = self.model.load(deepest=1)
        encoded = runtime.encode_rows(runtime.token_rows(words) if self.tokens else words)
        rng = np.random.default_rng([self.seed, int(self.text.key, 16)])
        write_shuffled(self.output, encoded, rng)


def write_shuffled(path: Path, encoded: Encoded, rng: np.random.Generator) -> None:
    """Store the inputs in a random order, in chunks that can each be read alone."""
    ends = np.cumsum(encoded.counts)
    firsts = np.array([each.pieces[0] for each in encoded.inputs], np.int64)
    # An input has the counts of the rows that end in it.
    bounds = np.append(np.searchsorted(ends, firsts, side="right"), len(ends))
    # A window that goes on with a word of the one before it has to stay behind that one.
    groups = np.cumsum(np.isin(firsts, ends - encoded.counts)) - 1
    places = rng.permutation(len(groups))[groups]
    order = np.argsort(places, kind="stable")
    sizes = np.diff(bounds)[order]
    rows_before = (np.cumsum(sizes) - sizes)[np.searchsorted(places[order], places[order])]
    chunks = np.unique(rows_before // CHUNK_ROWS, return_inverse=True)[1]
    inputs, numbers = [encoded.inputs[n] for n in order], pa.list_(pa.int32())
    columns = {
        "chunk": chunks,
        "ids": pa.array([each.ids for each in inputs], numbers),
        "types": pa.array([each.types for each in inputs], numbers),
        "positions": pa.array([list(each.positions) for each in inputs], numbers),
        "counts": pa.array([encoded.counts[bounds[n] : bounds[n + 1]] for n in order], numbers),
    }
    chunk_rows = np.bincount(chunks, sizes).astype(int).tolist()
    together = max(1, len(inputs) // max(1, len(chunk_rows)))
    write_sorted(path, _FORMAT, columns, together, {"chunk_rows": chunk_rows})


class TextChunk(NamedTuple):
    path: Path
    number: int
    rows: int


class StoredTrainingText:
    """The shards that `TrainingText` jobs wrote. It holds only the sizes of their chunks."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._sizes = {path: SortedTable(path, _FORMAT).metadata["chunk_rows"] for path in paths}

    @property
    def rows(self) -> int:
        return sum(map(sum, self._sizes.values()))

    def interleaved(self, rng: np.random.Generator) -> list[TextChunk]:
        """List all the chunks in a random order in which those of each shard are evenly spread."""
        chunks, places = list[TextChunk](), list[float]()
        for path, sizes in self._sizes.items():
            chunks += (TextChunk(path, number, rows) for number, rows in enumerate(sizes))
            places += ((rng.permutation(len(sizes)) + rng.random()) / max(1, len(sizes))).tolist()
        return [chunks[number] for number in np.argsort(places)]


def read_chunks(chunks: Sequence[TextChunk]) -> Encoded:
    """Return the inputs that give the rows of these chunks."""
    inputs, counts, offset = [], [], 0
    for path, number, _ in chunks:
        for each in SortedTable(path, _FORMAT).between(number, number + 1).to_pylist():
            pieces = range(offset, offset := offset + len(each["positions"]))
            inputs.append(ModelInput(each["ids"], each["positions"], pieces, each["types"]))
            counts += each["counts"]
    return Encoded(inputs, np.array(counts, np.int64))
