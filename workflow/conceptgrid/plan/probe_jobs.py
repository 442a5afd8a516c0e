"""The jobs of the probes: texts, their features, and the classifiers fitted to them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conceptgrid.activations.recipe import Recipe
from conceptgrid.activations.stored import layer_path, parse_layers, spell_layers
from conceptgrid.corpus.config import Task
from conceptgrid.engine.cost import WITH_TORCH, Cost
from conceptgrid.engine.job import Job, Stage
from conceptgrid.models.pieces import View
from conceptgrid.models.planned import PlannedModel
from conceptgrid.plan import probe_cost
from conceptgrid.plan.extractions import passes_for
from conceptgrid.probes.classifiers.config import Classifier
from conceptgrid.probes.config import Figure

# Stands in for a width that planning cannot know.
_WIDEST = 8192


@dataclass(frozen=True)
class Prepare(Job):
    """Choose a task's texts, or take a user's sentences, and cut them into a model's pieces."""

    OUTPUT = "results/features/texts/{job}"

    model: PlannedModel
    view: View
    source: Task | tuple[str, ...]
    seed: int
    limit: int | None
    test_only: bool
    texts: int
    """At most; for estimates, as is `pieces`."""
    pieces: int
    data: str | None = None
    """The fingerprint of a task's files, which may change before the job starts."""

    @property
    def cost(self) -> Cost:
        return probe_cost.preparing(self.pieces)


@dataclass(frozen=True)
class Store(Job):
    """A job that writes features."""

    examples: Prepare

    @property
    def inputs(self) -> list[Path]:
        return [self.examples.output]


@dataclass(frozen=True)
class States(Store):
    """One forward pass over whole texts, with a store for each layer."""

    OUTPUT = "results/features/states/{job}/layers-{layers}"

    layers: tuple[int, ...]

    @property
    def output(self) -> Path:
        return Path(self.OUTPUT.format(job=self.name, layers=spell_layers(self.layers)))

    @property
    def cost(self) -> Cost:
        return probe_cost.states(self.examples.model.size, self.examples.pieces, self.layers)


@dataclass(frozen=True)
class Window(Store):
    OUTPUT = "results/features/windows/{job}.zarr"

    recipe: Recipe

    @property
    def cost(self) -> Cost:
        return probe_cost.windows(self.examples.model.size, self.examples.texts, self.recipe)


@dataclass(frozen=True)
class Embed(Store):
    OUTPUT = "results/features/sentences/{job}.zarr"

    encoder: PlannedModel | Path
    """A sentence encoder, or a file of its vectors."""

    @property
    def cost(self) -> Cost:
        if isinstance(self.encoder, Path):
            return Cost(WITH_TORCH + 12 * self.encoder.stat().st_size, parallel=False)
        return self.encoder.size.forward(self.examples.pieces)


class StatePasses(Stage[States]):
    """Layers that an earlier pass stored stay where they are; the others form the next pass."""

    def __init__(self) -> None:
        super().__init__()
        self._passes: dict[str, dict[int, States]] = {}

    def want(self, states: States) -> None:
        known: Iterable[int] = self.jobs[states.name].layers if states.name in self.jobs else ()
        self.jobs[states.name] = replace(states, layers=tuple(sorted({*known, *states.layers})))

    def holding(self, name: str, layer: int) -> States:
        """The pass that stores this layer. Call it only after every `want`."""
        if name not in self._passes:
            self._passes[name] = passes_for(self.jobs[name])
        return self._passes[name][layer]

    def find(self, wildcards: Any) -> States:
        # From the wildcards, not the disk, which may change before a cluster starts the job.
        return replace(super().find(wildcards), layers=parse_layers(wildcards.layers))


@dataclass(frozen=True)
class Reading:
    """What a classifier reads: hidden states, sentence vectors, or with no store the texts."""

    examples: Prepare
    store: Store | None = None
    recipe: Recipe | None = None

    @property
    def path(self) -> Path | None:
        if isinstance(self.store, States) and self.recipe:
            return layer_path(self.store.output, self.recipe.layers[0])
        return self.store.output if self.store else None

    @property
    def inputs(self) -> list[Path]:
        return [self.examples.output, *([self.store.output] if self.store else [])]

    @property
    def size(self) -> int:
        """About how many bytes a classifier is given; for all but `pieces`, at most."""
        examples, recipe = self.examples, self.recipe
        if recipe is None:
            encoder = self.store.encoder if isinstance(self.store, Embed) else None
            shape = encoder.shape if isinstance(encoder, PlannedModel) else None
            return 4 * examples.texts * (shape.width if shape else _WIDEST) if encoder else 0
        width = examples.model.shape.width if examples.model.shape else _WIDEST
        if recipe.kind == "pieces":
            return 4 * examples.pieces * width
        return 4 * examples.texts * (len(recipe.rows) if recipe.window else 1) * width

    @property
    def key(self) -> list[Any]:
        return [(self.store or self.examples).name, self.recipe and self.recipe.to_json()]


@dataclass(frozen=True)
class FitProbe(Job):
    """Fit one probe or baseline, save it, and score every split."""

    OUTPUT = "results/probes/fitted/{job}"
    VERSION = 2

    reading: Reading
    classifier: Classifier
    baseline: str | None
    positive: str | None
    seed: int
    memory: int
    """Bytes of features that it may hold."""

    @property
    def inputs(self) -> list[Path]:
        return self.reading.inputs

    @property
    def cost(self) -> Cost:
        examples = self.reading.examples
        if self.reading.store is None:
            return probe_cost.baseline(self.baseline, examples.pieces)
        return probe_cost.fitting(self.classifier, self.reading.size, examples.texts, self.memory)


@dataclass(frozen=True)
class ScoreTexts(Job):
    """Score other texts with fitted probes."""

    OUTPUT = "results/probes/scored/{job}.parquet"

    probes: tuple[tuple[FitProbe, Reading], ...]

    @property
    def inputs(self) -> list[Path]:
        paths = (
            [fit.output, fit.reading.examples.output, *reading.inputs]
            for fit, reading in self.probes
        )
        return sorted({path for some in paths for path in some})

    @property
    def cost(self) -> Cost:
        # The largest probe's fitting bounds the memory; scoring reads each store once.
        read = sum(reading.size for _, reading in self.probes)
        memory = max(fit.cost.memory for fit, _ in self.probes)
        return Cost(memory, flops=500 * read, disk=read, parallel=False)


@dataclass(frozen=True)
class Analyse(Job):
    """Compute what one of the paper's figures shows."""

    OUTPUT = "results/probes/analyses/{job}.parquet"
    VERSION = 2

    figure: Figure
    reading: Reading
    forest: FitProbe | None
    positive: str | None
    seed: int
    memory: int

    @property
    def inputs(self) -> list[Path]:
        return [*self.reading.inputs, *([self.forest.output] if self.forest else [])]

    @property
    def cost(self) -> Cost:
        held = min(self.reading.size, self.memory)
        return Cost(WITH_TORCH + 3 * held, flops=10_000 * held, disk=self.reading.size)
