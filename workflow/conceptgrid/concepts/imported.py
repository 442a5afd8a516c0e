"""Imported activations in the grid: they stand where a model's forward pass would."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from conceptgrid.activations.imported import read_imports
from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.stored import WORDS_FILE
from conceptgrid.corpus.jobs import Corpora
from conceptgrid.corpus.words.derived import PIECES
from conceptgrid.engine.job import Job
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.layers import by_share
from conceptgrid.models.planned import PlannedModel
from conceptgrid.models.sources.shape import ModelShape, ModelSize
from conceptgrid.models.sources.source import ModelSource


@dataclass(frozen=True)
class ImportedPass(Extract):
    """It stands for a forward pass, but no rule makes it, because its folder is there already."""

    folder: Path

    @cached_property
    def output(self) -> Path:
        return self.folder

    @property
    def needs(self) -> list[Job]:
        return []


def imported_passes(name: str, task_name: str, corpora: Corpora) -> dict[int, Extract]:
    """Give the pass that holds each layer imported into the folder `name`. A model has none."""
    passes: dict[int, Extract] = {}
    task = corpora.tasks[task_name]
    for folder, record in read_imports(Path(name)).items():
        if PIECES in task.align_with:
            raise InputError(f"{name} has no tokenizer, so remove {PIECES} from `align_with`.")
        if corpora.imported(task).name != record.corpus:
            raise InputError(
                f"The train split of task {task_name!r} is not the corpus that {name} was imported "
                "with. Use that corpus with `split: all`, and pair them only with each other "
                "through `concepts.models` and `concepts.tasks`."
            )
        text = corpora.imported(task, only=folder / WORDS_FILE)
        shape = ModelShape(max(record.layers), record.width)
        size = ModelSize(shape.depth, shape.width)
        key = fingerprint(record.vectors, record.layers)
        model = PlannedModel(ModelSource(name), key, "imported", shape, size=size)
        like = Extract.plan(model, text, "imported", "float32", sys.maxsize)
        done = ImportedPass(**vars(replace(like, layers=record.layers)), folder=folder)
        passes |= dict.fromkeys(record.layers, done)
    return passes


def imported_layers(
    name: str, asked: Sequence[Any] | Literal["all"], passes: dict[int, Extract]
) -> tuple[int, ...]:
    """Resolve the asked layers among those that were imported."""
    held = sorted(passes)
    if isinstance(asked, str):
        return tuple(held)
    asked = [by_share(layer, held[-1]) for layer in asked]
    layers = {held[layer] if -len(held) <= layer < 0 else layer for layer in asked}
    if missing := layers - set(held):
        raise InputError(
            f"{name} has no layer {min(missing)}. It holds layers {', '.join(map(str, held))}."
        )
    return tuple(sorted(layers))
