"""Real text and real activations for the benchmarks."""

from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from conceptgrid.activations.filling import fill
from conceptgrid.activations.row_reader import RowReader
from conceptgrid.activations.stored import CHUNK_ROWS, PART_ROWS, layer_path, spell_layers
from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.jobs import Excerpt
from conceptgrid.corpus.words.stored import word_columns
from conceptgrid.fingerprint import fingerprint, slug
from conceptgrid.store.arrays import ArrayWriter
from conceptgrid.store.atomic import resumable

CACHE = Path(__file__).parents[2] / "results" / ".bench"
EWT = Task(data="ud-english-ewt", labels="xpos")


@cache
def corpus(words, data=None):
    """A seeded sample of whole sentences, with at most this many words, from a tagged file or
    from EWT's train split."""
    task = Task(data=data, split="all") if data else EWT
    tasks.fetch(task)
    return Excerpt(task, seed=0, budget=words, tags="own").take(tasks.read_sentences(task, 0))


def stores(model, layers, words, data=None):
    """A folder with a store for each layer, and the words of their rows. It is kept once made."""
    sample = corpus(words + 1000, data)
    if len(sample) < words:
        raise SystemExit(f"The corpus has {len(sample):,} words. Name a larger one with --data.")
    sample = sample.take(np.arange(words))
    folder = CACHE / f"{slug(model)}-{spell_layers(layers)}-{fingerprint(list(sample.word))}"
    if not folder.exists():
        with resumable(folder) as partial:
            extract(model, list(layers), sample, partial)
    return folder, sample


def extract(model, layers, sample, folder):
    from conceptgrid.models.runtime import Runtime
    from conceptgrid.models.sources.source import ModelSource

    print(f"\nExtracting {len(sample):,} words with {model}", flush=True)
    loaded = Runtime.load(ModelSource(model))
    writers = {
        layer: ArrayWriter(layer_path(folder, layer), (len(sample), width), PART_ROWS, CHUNK_ROWS)
        for layer, width in loaded.widths(layers).items()
    }
    words = pa.table(word_columns(sample))
    fill(list(writers.values()), RowReader(words, lambda: loaded, layers).vectors, "words")
    for writer in writers.values():
        writer.finish("activations", {"model": model})
