"""Jobs that extract the vectors of words or tokens.

A pass over a large table is divided into shards, which fill the same unfinished stores at once;
its own job then checks and seals them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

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
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.activations.text_jobs import PieceStates
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.engine.cost import PLAIN, USUAL_WORDS, Cost, pieces_in
from conceptgrid.engine.job import MODELS, Job, Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import PlannedModel
from conceptgrid.store.atomic import damaged, partial_path, resumable
from conceptgrid.store.parquet import read_columns, write_columns

if TYPE_CHECKING:
    from conceptgrid.activations.row_reader import RowReader
    from conceptgrid.store.arrays import ArrayWriter

# Each row's number of pieces, and a record of the layers' widths and the provenance.
_Filled = tuple[np.ndarray, dict[str, Any]]


@dataclass(frozen=True)
class Extract(Pass):
    """Store a vector for each row of a table of words or tokens."""

    RULE, OUTPUT = "extract", "activations"
    KIND, STAGE = "activations", Stage.EXTRACTING

    model: PlannedModel
    text: Corpus
    pooling: str
    dtype: str
    shard_words: int
    probe_passes: tuple[PieceStates, ...] = field(default=(), kw_only=True)
    """The probes' passes over the same task. They save work, and change no result."""

    @classmethod
    def plan(cls, model: PlannedModel, text: Corpus, pooling: str, dtype: str, words: int) -> Self:
        """Plan a pass that has no layers yet."""
        templates = model.template_parts(text.forms, windowed=False)
        key = fingerprint(cls.VERSION, model.fingerprint, text.name, pooling, dtype, *templates)
        return cls(f"{model.slug}-{key}", (), model, text, pooling, dtype, words)

    @property
    def needs(self) -> list[Job]:
        return [*self.inputs, *self.shards]

    @property
    def inputs(self) -> list[Job]:
        """What it reads, as each of its shards does."""
        passes = {each.output: each for each in self.sources.values()}.values()
        examples = [each.examples for each in passes][:1]
        return [*self.model.needs, self.text, *examples, *passes]

    @property
    def sources(self) -> dict[int, PieceStates]:
        """The probes' pass that holds each layer. If one is lacking, the model must run anyway."""
        held = {layer: each for each in self.probe_passes for layer in each.layers}
        return {n: held[n] for n in self.layers} if set(self.layers) <= set(held) else {}

    @property
    def shards(self) -> list["Shard"]:
        """The jobs that share the work. There are none if one job does the whole pass."""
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
        """Return the cost of a job that extracts this many of the rows."""
        size, layers = self.model.size, len(self.layers)
        longest = self.text.longest // 3
        window = 8 * min(longest, size.positions) * size.width * layers
        held = self._held(words, layers) + window
        cost = size.forward(pieces_in(words), max(self.layers), held, longest)
        return replace(cost, disk=cost.disk + 4 * words * size.width * layers)

    def _held(self, words: int, layers: int) -> int:
        """Return the bytes of a part of each layer, the copies to write one, and the table."""
        part = 4 * min(words, PART_ROWS) * self.model.size.width
        return part * (layers + 6) + 100 * (self.text.words or words)

    @property
    def stored(self) -> float:
        rows = math.ceil((self.text.words or USUAL_WORDS) / CHUNK_ROWS) * CHUNK_ROWS
        return rows * len(self.layers) * self.model.size.width * np.dtype(self.dtype).itemsize

    def run(self) -> None:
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
        """Check what the shards wrote, and write any parts that follow theirs."""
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
        from conceptgrid.activations.filling import fill

        reader = self._reader(words)
        widths = [reader.widths[layer] for layer in self.layers]
        writers = list(self._writers(len(words), widths).values())
        every = writers[0].parts
        parts = range(len(every))[slice(parts.start, parts.stop) if parts else slice(None)]
        if parts:
            fill(writers, reader.vectors, "words", parts)
        provenance = {
            "model": self.model.source.name,
            "commit": self.model.source.commit,
            "model_fingerprint": self.model.fingerprint,
            "words_fingerprint": self.text.name,
            "words_table": f"../{WORDS_FILE}",
            "pooling": self.pooling,
            "source": self.model.source.to_json(),
            "depth": self.model.size.depth,
            "device": reader.device,
            "versions": {name: version(name) for name in ("conceptgrid", "torch", "transformers")},
        }
        pieces = np.concatenate([np.zeros(0, np.int32), *(reader.counts(every[n]) for n in parts)])
        return pieces, {"widths": widths, "provenance": provenance}

    def _reader(self, words: pa.Table) -> "RowReader":
        from conceptgrid.activations.piece_states import StoredStates
        from conceptgrid.activations.row_reader import RowReader
        from conceptgrid.models.loading.checkpoints import load_splitter

        self.model.require_unchanged()
        if self.model.template_parts(self.text.forms, windowed=False):
            self.model.require_unchanged("templates")
        stored = None
        if sources := self.sources:
            splitter = load_splitter(self.model.source)
            examples = read_examples(sources[self.layers[0]].examples.output)
            folders = {layer: each.output for layer, each in sources.items()}
            stored = StoredStates(examples, splitter, folders), splitter
        load = partial(self.model.load, max(self.layers))
        return RowReader(words, load, self.layers, self.pooling, stored)

    def _writers(self, words: int, widths: list[int]) -> dict[int, "ArrayWriter"]:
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
    """Write some parts of a pass. The output is a receipt, which the pass removes at its end."""

    RULE = "extract_shard"
    KIND, STAGE = "shards", Stage.EXTRACTING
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
        return self.extraction.inputs

    @property
    def cost(self) -> Cost:
        return self.extraction.cost_of(len(self.parts) * PART_ROWS)

    def run(self) -> None:
        words, _ = read_columns(self.extraction.text.output, "words")
        pieces, about = self.extraction.fill(words, self.parts)
        write_columns(self.output, "words", {"pieces": pieces}, about)
