"""Turn texts into the stores that probes and baselines read."""

from functools import partial
from pathlib import Path

import numpy as np

from conceptgrid.activations.examples import sentence_examples, task_examples
from conceptgrid.activations.filling import fill_stores
from conceptgrid.activations.reader import load_reader
from conceptgrid.activations.rollout import rollout
from conceptgrid.activations.stored import layer_path
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.tasks import data_fingerprint
from conceptgrid.errors import InputError
from conceptgrid.models import encoder
from conceptgrid.models.loading import load_splitter
from conceptgrid.plan.probe_jobs import Embed, Prepare, States, Window
from conceptgrid.store.features import read_examples

# A part is what an interrupted job loses at most, and it is held in memory for every layer.
_PIECES_IN_A_PART = 16_384
_WINDOWS_IN_A_PART = 1024
_SENTENCES_IN_A_PART = 4096


def prepare(job: Prepare) -> None:
    job.model.require_unchanged()
    pieces = partial(load_splitter(job.model.source).cut, view=job.view)
    if isinstance(job.source, Task):
        if job.data and data_fingerprint(job.source) != job.data:
            raise InputError("A task's data changed after this run began. Run again.")
        task_examples(job.output, pieces, job.source, job.seed, job.limit, job.test_only)
    else:
        sentence_examples(job.output, pieces, job.source)


def extract_states(job: States) -> None:
    job.examples.model.require_unchanged()
    examples, reader = read_examples(job.examples.output), load_reader(job.examples.model.source)
    bounds, widths = examples.bounds, reader.widths(job.layers)

    def compute(rows: range) -> list[np.ndarray]:
        # Parts are of equal size, so a text that lies in two of them is read for each.
        first, last = np.searchsorted(bounds, [rows.start, rows.stop - 1], side="right") - 1
        ids = examples.ids(range(first, last + 1))
        states = reader.vectors(reader.splitter.texts(ids), job.layers)
        wanted = slice(rows.start - bounds[first], rows.stop - bounds[first])
        return [states.pop(layer)[wanted] for layer in job.layers]

    stores = {layer_path(job.output, n): (int(bounds[-1]), widths[n]) for n in job.layers}
    fill_stores(job.output, stores, compute, _about(job.examples), "pieces", _PIECES_IN_A_PART)


def extract_window(job: Window) -> None:
    job.examples.model.require_unchanged()
    examples, recipe = read_examples(job.examples.output), job.recipe
    reader = load_reader(job.examples.model.source, writes=True)
    width = reader.widths(recipe.layers)[recipe.layers[-1]]
    fill_stores(
        job.output,
        {job.output: (len(examples), len(recipe.rows), width)},
        lambda rows: [rollout(reader, examples.ids(rows), recipe)],
        _about(job.examples) | {"recipe": recipe.to_json()},
        "texts",
        _WINDOWS_IN_A_PART,
    )


def embed_sentences(job: Embed) -> None:
    seen = read_examples(job.examples.output).column("seen")
    if isinstance(job.encoder, Path):
        embed = encoder.from_file(job.encoder, seen, job.examples.output / "texts.parquet")
    else:
        embed = encoder.from_model(job.encoder.source)
    fill_stores(
        job.output,
        {job.output: (len(seen), 1, embed(seen[:1]).shape[1])},
        lambda rows: [embed(seen[rows.start : rows.stop])[:, None]],
        {"examples": job.examples.output.as_posix()},
        "texts",
        _SENTENCES_IN_A_PART,
    )


def _about(examples: Prepare) -> dict[str, object]:
    source = examples.model.source
    return {"examples": examples.output.as_posix(), "model": source.name, "commit": source.commit}
