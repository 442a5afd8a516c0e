"""Jobs that extract word vectors.

One job is one forward pass over a text. Layers that an earlier pass stored stay where they are, and
all the others that the grid wants form the next pass. A pass over a long text is divided into
shards, which fill the same unfinished stores side by side; its own job then checks and seals them.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from conceptgrid.activations.stored import PART_ROWS, parse_layers, spell_layers
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.engine.cost import PLAIN, USUAL_WORDS, Cost, pieces_in
from conceptgrid.engine.job import Job, Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import PlannedModel
from conceptgrid.store.atomic import partial_path

if TYPE_CHECKING:
    from conceptgrid.plan.probe_jobs import States

LAYERS = r"\d+(?:[-_]\d+)*"


@dataclass(frozen=True)
class Activations:
    """A model's vectors of a text, at any layer."""

    model: PlannedModel
    text: Corpus
    pooling: str
    dtype: str

    @property
    def name(self) -> str:
        parts = (self.model.fingerprint, self.text.name, self.pooling, self.dtype)
        return f"{self.model.slug}-{fingerprint(Extract.VERSION, *parts)}"


@dataclass(frozen=True)
class Extract(Job):
    OUTPUT = "results/activations/{job}/layers-{layers}"

    activations: Activations
    layers: tuple[int, ...]
    shard_parts: int | None = None
    """The most parts that one job extracts."""

    @property
    def output(self) -> Path:
        return Path(self.OUTPUT.format(job=self.name, layers=spell_layers(self.layers)))

    @property
    def inputs(self) -> list[Path]:
        return [*self.sources, *(shard.output for shard in self.shards)]

    @property
    def sources(self) -> list[Path]:
        return [*self.activations.model.inputs, self.activations.text.output]

    @property
    def shards(self) -> list["Shard"]:
        """None at all if one job does the whole pass."""
        parts = math.ceil((self.activations.text.words or 0) / PART_ROWS)
        count = math.ceil(parts / self.shard_parts) if self.shard_parts else 1
        if count < 2:
            return []
        edges = [parts * number // count for number in range(count + 1)]
        return [Shard(self.name, self, range(*pair)) for pair in pairwise(edges)]

    @property
    def cost(self) -> Cost:
        words = self.activations.text.words or USUAL_WORDS
        cost = self.cost_of(words)
        return Cost(PLAIN + self._held(words, 1), disk=cost.disk) if self.shards else cost

    def cost_of(self, words: int) -> Cost:
        """Of a job that extracts this many of the words."""
        size, layers = self.activations.model.size, len(self.layers)
        cost = size.forward(pieces_in(words), max(self.layers), self._held(words, layers))
        return replace(cost, disk=cost.disk + 4 * words * size.width * layers)

    def _held(self, words: int, layers: int) -> int:
        """A part of each layer, the copies made to write one, and the table of words."""
        part = 4 * min(words, PART_ROWS) * self.activations.model.size.width
        return part * (layers + 6) + 100 * (self.activations.text.words or words)


@dataclass(frozen=True)
class Shard(Job):
    """Some parts of a pass. Its output is a receipt, which the pass removes when it is sealed."""

    OUTPUT = f"{partial_path(Path(Extract.OUTPUT))}/parts-{{parts}}.parquet"

    extraction: Extract
    parts: range

    @property
    def output(self) -> Path:
        return partial_path(self.extraction.output) / f"parts-{spell_layers(self.parts)}.parquet"

    @property
    def inputs(self) -> list[Path]:
        return self.extraction.sources

    @property
    def cost(self) -> Cost:
        return self.extraction.cost_of(len(self.parts) * PART_ROWS)


class Shards(Stage[Shard]):
    def __init__(self, extractions: "Extractions") -> None:
        super().__init__()
        self._extractions = extractions

    def find(self, wildcards: Any) -> Shard:
        parts = parse_layers(wildcards.parts)
        extraction = self._extractions.find(wildcards)
        return Shard(extraction.name, extraction, range(parts[0], parts[-1] + 1))


class Extractions(Stage[Extract]):
    def __init__(self, shard_words: int | None = None) -> None:
        super().__init__()
        self.shards = Shards(self)
        self._shard_parts = shard_words and math.ceil(shard_words / PART_ROWS)
        self._passes: dict[str, dict[int, Extract]] = {}

    def want(self, activations: Activations, layers: Iterable[int]) -> None:
        known = self.jobs.get(activations.name)
        wanted = tuple(sorted({*layers, *(known.layers if known else ())}))
        self.jobs[activations.name] = Extract(
            activations.name, activations, wanted, self._shard_parts
        )

    def holding(self, activations: Activations, layer: int) -> Extract:
        """The pass that stores this layer. Call it only after every `want`."""
        name = activations.name
        if name not in self._passes:
            self._passes[name] = passes_for(self.jobs[name])
        return self._passes[name][layer]

    def find(self, wildcards: Any) -> Extract:
        # From the wildcards, not the disk, which may change before a cluster starts the job.
        return replace(super().find(wildcards), layers=parse_layers(wildcards.layers))


Pass = TypeVar("Pass", Extract, "States")


def passes_for(wanted: Pass) -> dict[int, Pass]:
    """For each layer, the earlier pass that stored it, or else the one that is still to run."""
    passes: dict[int, Pass] = {}
    for folder in sorted(wanted.output.parent.glob("layers-*"), reverse=True):
        if found := re.fullmatch(f"layers-({LAYERS})", folder.name):
            done = replace(wanted, layers=parse_layers(found[1]))
            passes |= dict.fromkeys(done.layers, done)
    # A pass that was interrupted goes on as it was, even if more layers are wanted by now.
    for folder in sorted(wanted.output.parent.glob("layers-*.partial")):
        if (found := re.fullmatch(f"layers-({LAYERS})", folder.stem)) and any(folder.glob("*/c.*")):
            begun = replace(wanted, layers=parse_layers(found[1]))
            if set(begun.layers) <= set(wanted.layers) - set(passes):
                passes |= dict.fromkeys(begun.layers, begun)
    missing = tuple(layer for layer in wanted.layers if layer not in passes)
    return passes | dict.fromkeys(missing, replace(wanted, layers=missing))
