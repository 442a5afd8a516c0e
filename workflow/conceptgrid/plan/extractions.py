"""Jobs that extract word vectors.

One job is one forward pass over a text. Layers that an earlier pass stored stay where they are, and
all the others that the grid wants form the next pass.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conceptgrid.fingerprint import fingerprint
from conceptgrid.plan.corpora import Corpus
from conceptgrid.plan.job import Job, Stage
from conceptgrid.plan.models import PlannedModel
from conceptgrid.store.activations import parse_layers, spell_layers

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

    @property
    def output(self) -> Path:
        return Path(self.OUTPUT.format(job=self.name, layers=spell_layers(self.layers)))

    @property
    def inputs(self) -> list[Path]:
        return [*self.activations.model.inputs, self.activations.text.output]


class Extractions(Stage[Extract]):
    def __init__(self) -> None:
        super().__init__()
        self._passes: dict[str, dict[int, Extract]] = {}

    def want(self, activations: Activations, layers: Iterable[int]) -> None:
        known = self.jobs.get(activations.name)
        wanted = tuple(sorted({*layers, *(known.layers if known else ())}))
        self.jobs[activations.name] = Extract(activations.name, activations, wanted)

    def holding(self, activations: Activations, layer: int) -> Extract:
        """The pass that stores this layer. Call it only after every `want`."""
        name = activations.name
        if name not in self._passes:
            self._passes[name] = _passes(self.jobs[name])
        return self._passes[name][layer]

    def find(self, wildcards: Any) -> Extract:
        # From the wildcards, not the disk, which may change before a cluster starts the job.
        activations = self.jobs[wildcards.job].activations
        return Extract(wildcards.job, activations, parse_layers(wildcards.layers))


def _passes(wanted: Extract) -> dict[int, Extract]:
    passes: dict[int, Extract] = {}
    for folder in sorted(wanted.output.parent.glob("layers-*"), reverse=True):
        if found := re.fullmatch(f"layers-({LAYERS})", folder.name):
            done = Extract(wanted.name, wanted.activations, parse_layers(found[1]))
            passes |= dict.fromkeys(done.layers, done)
    missing = tuple(layer for layer in wanted.layers if layer not in passes)
    return passes | dict.fromkeys(missing, Extract(wanted.name, wanted.activations, missing))
