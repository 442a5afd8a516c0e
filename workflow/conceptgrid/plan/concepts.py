"""The grid of concepts: model x variant x task x pooling x layer x algorithm x K x seed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

from conceptgrid.activations.stored import layer_path
from conceptgrid.cluster.budget import require_memory
from conceptgrid.concepts.config import Algorithm, Concepts, Phrases
from conceptgrid.concepts.label_sets import LabelSets, plan_label_sets
from conceptgrid.corpus import tasks
from conceptgrid.corpus.jobs import Corpora, Corpus, Selection
from conceptgrid.engine.job import Stage
from conceptgrid.errors import InputError
from conceptgrid.models.planned import PlannedModel
from conceptgrid.plan.clusterings import Clusterings, Cut, FitKMeans
from conceptgrid.plan.context import Context
from conceptgrid.plan.extractions import Activations, Extract, Extractions
from conceptgrid.plan.imported import imported_layers, imported_passes
from conceptgrid.plan.taggers import ScoreTagger, Tune, plan_tuning


@dataclass(frozen=True)
class Cell:
    """One clustering, aligned with one label set."""

    columns: dict[str, Any]
    """Its place in the grid, as the tables spell it."""
    alignment: Path
    clustering: Path
    store: Path
    tags: Path
    """What it is aligned with; `read_tagged_words` reads it."""


@dataclass(frozen=True)
class Tagger:
    columns: dict[str, Any]
    folder: Path
    test_scores: Path
    whole_texts: bool


@dataclass(frozen=True)
class _Line:
    """The cells that differ only in layer, K, seed and label set."""

    names: dict[str, str]
    holding: Callable[[int], Extract]
    """From a layer to the pass that stores it."""
    algorithm: Algorithm
    selection: Selection
    layers: tuple[int, ...]
    label_sets: LabelSets


class ConceptPlan:
    def __init__(self, context: Context, section: Concepts | None) -> None:
        self.corpora = Corpora(context)
        self.tunings = Stage[Tune]()
        self.tagger_scores = Stage[ScoreTagger]()
        self.extractions = Extractions(context.config.compute.shard_words)
        self.clusterings = Clusterings(context.config.compute.separate_restarts)
        self.taggers: list[Tagger] = []
        self.cells: list[Cell] = []
        self._context, self._config = context, context.config
        self._section = section or Concepts()
        phrases = self._section.phrases
        self._phrases = phrases if isinstance(phrases, Phrases) else None
        if section is not None:
            # Every line first, since a forward pass serves all the lines that need its text.
            lines = [line for task in self._task_names() for line in self._lines(task)]
            self.cells = [cell for line in lines for cell in self._cells(line)]

    @property
    def details(self) -> dict[str, list[Cell]]:
        """The tables that only some cells have rows in, each with those cells."""
        aligns = self.clusterings.alignments.jobs
        return {
            "phrases": [cell for cell in self.cells if aligns[cell.alignment.name].phrases],
            "polarity": [cell for cell in self.cells if aligns[cell.alignment.name].by_text_labels],
        }

    def clustering_of(self, cell: Cell) -> FitKMeans | Cut:
        name = cell.clustering.stem
        return self.clusterings.cuts.jobs.get(name) or self.clusterings.kmeans.jobs[name]

    def _task_names(self) -> list[str]:
        """Labelled texts are for the probes, unless there are phrases or no other tasks."""
        every = self._config.tasks
        others = (
            n for n, task in every.items() if self._phrases or tasks.task_kind(task) != "texts"
        )
        return list(dict.fromkeys(self._section.tasks or list(others) or every))

    def _lines(self, task_name: str) -> Iterator[_Line]:
        section, task = self._section, self._config.tasks[task_name]
        label_sets = plan_label_sets(task_name, task, self.corpora, self._phrases is not None)
        for model_name in dict.fromkeys(section.models or self._config.models):
            folder = self._config.models[model_name].name
            if passes := imported_passes(folder, task_name, task, self.corpora):
                yield from self._imported_lines(model_name, task_name, passes, label_sets)
                continue
            text = self.corpora.plan(task, budget=section.words)
            selections = [self._select(task_name, text, a, a.words) for a in section.algorithms]
            variants = [algorithm.variants or section.variants for algorithm in section.algorithms]
            for variant in dict.fromkeys(chain(*variants)):
                model = self._model(model_name, variant, task_name)
                names = {"model": model_name, "variant": variant, "task": task_name}
                for pooling in dict.fromkeys(section.pooling):
                    activations = Activations(model, text, pooling, section.storage)
                    holding = partial(self.extractions.holding, activations)
                    for algorithm, selection in zip(section.algorithms, selections, strict=True):
                        if variant not in (algorithm.variants or section.variants):
                            continue
                        layers = model.layers(algorithm.layers or section.layers)
                        self.extractions.want(activations, layers)
                        yield _Line(names, holding, algorithm, selection, layers, label_sets)

    def _imported_lines(
        self, model_name: str, task_name: str, passes: dict[int, Extract], label_sets: LabelSets
    ) -> Iterator[_Line]:
        """Imported vectors are what they are: they have one variant and one pooling."""
        names = {"model": model_name, "variant": "base", "task": task_name}
        section, text = self._section, next(iter(passes.values())).activations.text
        for algorithm in section.algorithms:
            budget = min(filter(None, (section.words, algorithm.words)), default=None)
            selection = self._select(task_name, text, algorithm, budget)
            layers = imported_layers(model_name, algorithm.layers or section.layers, passes)
            yield _Line(names, passes.__getitem__, algorithm, selection, layers, label_sets)

    def _select(
        self, task_name: str, text: Corpus, algorithm: Algorithm, budget: int | None
    ) -> Selection:
        selection = self.corpora.select(text, budget, self._section.frequency, self._phrases)
        most = max(self._section.clusters)
        if selection.words is not None and most > selection.words:
            raise InputError(
                f"concepts.clusters asks for {most:,} concepts, but {algorithm.name} has only "
                f"{selection.words:,} words of task {task_name!r} to cluster (its train split, "
                "after the word budget and frequency filter). Lower K, or give it more words."
            )
        if algorithm.groups is not None and most > algorithm.groups:
            raise InputError(
                f"concepts.clusters asks for {most:,} concepts, but {algorithm.name} makes at "
                f"most {algorithm.groups:,} groups. Raise its `groups`."
            )
        return selection

    def _model(self, model_name: str, variant: str, task_name: str) -> PlannedModel:
        entry, task = self._config.models[model_name], self._config.tasks[task_name]
        if variant == "base":
            return self._context.model(entry)
        if task_name in entry.tuned:
            return self._context.model(entry.tuned[task_name])
        base = self._context.model(entry)
        tune, score = plan_tuning(base, task_name, task, self._config.tuning, self.corpora)
        self.tunings.add(tune)
        self.tagger_scores.add(score)
        columns = {"model": model_name, "task": task_name, "labels": tasks.label_name(task)}
        self.taggers.append(Tagger(columns, tune.output, score.output, tune.whole_texts))
        return tune.model

    def _cells(self, line: _Line) -> Iterator[Cell]:
        thetas = tuple(dict.fromkeys(self._section.thetas))
        seeds = line.algorithm.seeds or self._config.seeds
        for labels, layer, clusters, seed in _grid(
            line.label_sets, line.layers, self._section.clusters, seeds
        ):
            extraction = line.holding(layer)
            clustering = self.clusterings.plan(
                extraction, layer, line.selection, line.algorithm, clusters, seed
            )
            self._require_memory(line.algorithm, clustering)
            tags = line.label_sets[labels] or extraction
            alignment = self.clusterings.align(clustering, tags, thetas, seed, self._phrases)
            columns = line.names | {
                "labels": labels,
                "unit": "phrase" if self._phrases else "word",
                "pooling": extraction.activations.pooling,
                "layer": layer,
                "algorithm": line.algorithm.name,
                "clusters": clusters,
                "seed": seed,
            }
            store = layer_path(extraction.output, layer)
            yield Cell(columns, alignment.output, clustering.output, store, tags.output)

    def _require_memory(self, algorithm: Algorithm, clustering: FitKMeans | Cut) -> None:
        """Refuse now what scikit-learn's job would die of, after the tuning and extraction."""
        if algorithm.backend == "scikit-learn" and (limit := self._config.compute.max_memory_mb):
            require_memory(
                int(clustering.fit.cost.memory), limit, f"The algorithm {algorithm.name!r}"
            )


def _grid(*axes: Any) -> Iterator[tuple[Any, ...]]:
    """Every combination, with a value that is listed twice taken once."""
    return product(*(dict.fromkeys(axis) for axis in axes))
