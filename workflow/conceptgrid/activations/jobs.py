"""Jobs that extract word vectors.

A pass over a long text is divided into shards, which fill the same unfinished stores side by side;
its own job then checks and seals them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from conceptgrid.activations.passes import Pass
from conceptgrid.activations.stored import (
    CHUNK_ROWS,
    PART_ROWS,
    WORDS_FILE,
    layer_path,
    parse_layers,
    spell_layers,
)
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.engine.cost import PLAIN, USUAL_WORDS, Cost, pieces_in
from conceptgrid.engine.job import MODELS, Job
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import PlannedModel
from conceptgrid.models.text.inputs import Encoded
from conceptgrid.store.atomic import damaged, partial_path, resumable
from conceptgrid.store.parquet import read_columns, write_columns

# Each word's number of pieces; and the layers' widths, with the provenance.
_Filled = tuple[np.ndarray, dict[str, Any]]


@dataclass(frozen=True)
class Extract(Pass):
    RULE, OUTPUT = "extract", "activations"

    model: PlannedModel
    text: Corpus
    pooling: str
    dtype: str
    shard_words: int

    @classmethod
    def plan(cls, model: PlannedModel, text: Corpus, pooling: str, dtype: str, words: int) -> Self:
        """Plan a pass that has no layers yet."""
        templates = model.template_parts(text.forms, windowed=False)
        key = fingerprint(cls.VERSION, model.fingerprint, text.name, pooling, dtype, *templates)
        return cls(f"{model.slug}-{key}", (), model, text, pooling, dtype, words)

    @property
    def needs(self) -> list[Job]:
        return [*self.model.needs, self.text, *self.shards]

    @property
    def shards(self) -> list["Shard"]:
        """None at all if one job does the whole pass."""
        parts = math.ceil((self.text.words or 0) / PART_ROWS)
        count = math.ceil(parts / math.ceil(self.shard_words / PART_ROWS))
        edges = [parts * number // count for number in range(count + 1)] if count > 1 else []
        return [Shard(self.name, self, range(*pair)) for pair in pairwise(edges)]

    def at(self, wildcards: Mapping[str, str]) -> Job:
        job = replace(self, layers=parse_layers(wildcards["layers"]))
        parts = "parts" in wildcards and parse_layers(wildcards["parts"])
        return Shard(job.name, job, range(parts[0], parts[-1] + 1)) if parts else job

    @property
    def cost(self) -> Cost:
        words = self.text.words or USUAL_WORDS
        cost = self.cost_of(words)
        return Cost(PLAIN + self._held(words, 1), disk=cost.disk) if self.shards else cost

    def cost_of(self, words: int) -> Cost:
        """Of a job that extracts this many of the words."""
        size, layers = self.model.size, len(self.layers)
        cost = size.forward(pieces_in(words), max(self.layers), self._held(words, layers))
        return replace(cost, disk=cost.disk + 4 * words * size.width * layers)

    def _held(self, words: int, layers: int) -> int:
        """A part of each layer, the copies made to write one, and the table of words."""
        part = 4 * min(words, PART_ROWS) * self.model.size.width
        return part * (layers + 6) + 100 * (self.text.words or words)

    @property
    def stored(self) -> float:
        rows = math.ceil((self.text.words or USUAL_WORDS) / CHUNK_ROWS) * CHUNK_ROWS
        return rows * len(self.layers) * self.model.size.width * np.dtype(self.dtype).itemsize

    def run(self) -> None:
        # It stays in Arrow's form: as Python objects, the words would make memory grow with them.
        words, _ = read_columns(self.text.output, "words")
        with resumable(self.output) as folder:
            pieces, about = self._collect(words) if self.shards else self.fill(words)
            for layer, writer in self._writers(len(words), about["widths"]).items():
                writer.finish("activations", about["provenance"] | {"layer": layer})
            columns = {name: words[name] for name in words.column_names}
            write_columns(folder / WORDS_FILE, "words", columns | {"pieces": pieces})
            for leftover in (*folder.glob("parts-*"), *folder.glob(".*.partial*")):
                leftover.unlink()

    def _collect(self, words: pa.Table) -> _Filled:
        """Check what the shards wrote."""
        receipts = [read_columns(shard.output, "words") for shard in self.shards]
        about = receipts[0][1]
        writers = self._writers(len(words), about["widths"]).values()
        # The number of tokens is only estimated while planning, so the shards may not end with it.
        count, shared = math.ceil(len(words) / PART_ROWS), self.shards[-1].parts.stop
        for shard in self.shards:
            parts = (part for part in shard.parts if part < count)
            if not all(writer.has(part) for part in parts for writer in writers):
                raise damaged(shard.output, "a part that it vouches for is missing or altered")
        pieces = [table["pieces"].to_numpy() for table, _ in receipts]
        if shared < count:
            pieces.append(self.fill(words, range(shared, count))[0])
        return np.concatenate(pieces), about

    def fill(self, words: pa.Table, parts: range | None = None) -> _Filled:
        """Write those of the parts that no earlier attempt finished."""
        from conceptgrid.activations.filling import fill, table_encoder, vectors_of

        if self.model.template_parts(self.text.forms, windowed=False):
            self.model.require_unchanged("templates")
        runtime = self.model.load(max(self.layers))
        widths = list(runtime.widths(self.layers).values())
        writers = list(self._writers(len(words), widths).values())
        every, encode = writers[0].parts, table_encoder(runtime, words)
        parts = range(len(every))[slice(parts.start, parts.stop) if parts else slice(None)]
        counts: dict[int, np.ndarray] = {}

        def counted(rows: range) -> Encoded:
            encoded = encode(rows)
            counts[rows.start] = encoded.counts.astype(np.int32)
            return encoded

        if parts:
            fill(writers, vectors_of(runtime, counted, self.layers, self.pooling), "words", parts)
        for rows in (every[n] for n in parts if every[n].start not in counts):
            counted(rows)  # An earlier attempt wrote these.
        provenance = {
            "model": self.model.source.name,
            "commit": self.model.source.commit,
            "model_fingerprint": self.model.fingerprint,
            "words_fingerprint": self.text.name,
            "words_table": f"../{WORDS_FILE}",
            "pooling": self.pooling,
            "source": self.model.source.to_json(),
            "depth": self.model.size.depth,
            "device": runtime.model.device.type,
            "versions": {name: version(name) for name in ("conceptgrid", "torch", "transformers")},
        }
        pieces = np.concatenate([np.zeros(0, np.int32), *(counts[row] for row in sorted(counts))])
        return pieces, {"widths": widths, "provenance": provenance}

    def _writers(self, words: int, widths: list[int]) -> dict[int, Any]:
        from conceptgrid.store.arrays import ArrayWriter

        return {
            layer: ArrayWriter(
                layer_path(partial_path(self.output), layer),
                (words, width),
                PART_ROWS,
                CHUNK_ROWS,
                self.dtype,
                name=f"Cannot store layer {layer} of {self.model.source.name}",
            )
            for layer, width in zip(self.layers, widths, strict=True)
        }


@dataclass(frozen=True)
class Shard(Job):
    """Some parts of a pass. Its output is a receipt, which the pass removes when it is sealed."""

    RULE = "extract_shard"
    IMPORTS = MODELS

    extraction: Extract
    parts: range

    @cached_property
    def output(self) -> Path:
        return partial_path(self.extraction.output) / f"parts-{spell_layers(self.parts)}.parquet"

    @property
    def stem(self) -> str:
        return f"{self.extraction.stem}-{self.output.stem}"

    @property
    def needs(self) -> list[Job]:
        return [*self.extraction.model.needs, self.extraction.text]

    @property
    def cost(self) -> Cost:
        return self.extraction.cost_of(len(self.parts) * PART_ROWS)

    def run(self) -> None:
        words, _ = read_columns(self.extraction.text.output, "words")
        pieces, about = self.extraction.fill(words, self.parts)
        write_columns(self.output, "words", {"pieces": pieces}, about)
