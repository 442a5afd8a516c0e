"""Forward passes that fill a store for each layer.

Layers that an earlier pass stored stay where they are, and all the others that the grid wants form
the next pass.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from conceptgrid.activations.stored import parse_layers, spell_layers
from conceptgrid.engine.job import MODELS, RESULTS, Job

LAYERS = r"\d+(?:[-_]\d+)*"


@dataclass(frozen=True)
class Pass(Job):
    """A job whose name says which model reads what. Each set of layers gets a folder under it."""

    IMPORTS = MODELS

    layers: tuple[int, ...]

    @cached_property
    def output(self) -> Path:
        return RESULTS / self.OUTPUT / self.name / f"layers-{spell_layers(self.layers)}"

    @property
    def stem(self) -> str:
        return f"{self.name}-{self.output.name}"

    def at(self, wildcards: Mapping[str, str]) -> Job:
        # From the wildcards, not the disk, which may change before a cluster starts the job.
        return replace(self, layers=parse_layers(wildcards["layers"]))


P = TypeVar("P", bound=Pass)


class Passes(Generic[P]):
    """Plans as few passes as give all the layers that a grid wants."""

    def __init__(self) -> None:
        self.wanted: dict[str, P] = {}
        """Under each name, a job with all the layers that are wanted of it."""
        self._found: dict[str, dict[int, P]] = {}

    def want(self, job: P) -> None:
        layers = {*job.layers, *self.wanted.get(job.name, job).layers}
        self.wanted[job.name] = replace(job, layers=tuple(sorted(layers)))

    def holding(self, name: str, layer: int) -> P:
        """Return the pass that stores this layer. Call it only after every `want`."""
        if name not in self._found:
            self._found[name] = passes_for(self.wanted[name])
        return self._found[name][layer]


def passes_for(wanted: P) -> dict[int, P]:
    """Return for each layer the earlier pass that stored it, or else one that is still to run."""
    passes: dict[int, P] = {}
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
