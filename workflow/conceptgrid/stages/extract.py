"""Stream one forward pass over a text into a store for each layer."""

import logging
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from conceptgrid.corpus.word_table import Words
from conceptgrid.models.layers import resolve_layers
from conceptgrid.models.vectors import WordModel
from conceptgrid.plan.extractions import Extract
from conceptgrid.progress import Progress
from conceptgrid.store.activations import CHUNK_ROWS, PART_ROWS, WORDS_FILE, layer_path
from conceptgrid.store.arrays import ArrayWriter
from conceptgrid.store.atomic import require_space, resumable
from conceptgrid.store.words import read_words, write_words

log = logging.getLogger(__name__)


def extract(job: Extract) -> None:
    source = job.activations.model.source
    words = read_words(job.activations.text.output)
    model = WordModel.load(source)
    widths = model.widths(resolve_layers(job.layers, model.traits.depth, source.name))
    size = len(words) * sum(widths.values()) * np.dtype(job.activations.dtype).itemsize
    layers = ", ".join(map(str, job.layers))
    log.info(
        f"Extracting layers {layers} of {source.name}: {len(words):,} words, {size / 1e6:,.0f} MB"
    )
    with resumable(job.output) as folder:
        require_space(job.output, size - _bytes_in(folder))
        writers = {
            layer: ArrayWriter(
                layer_path(folder, layer),
                (len(words), width),
                PART_ROWS,
                CHUNK_ROWS,
                job.activations.dtype,
            )
            for layer, width in widths.items()
        }
        _write_parts(model, words, job.activations.pooling, writers)
        for layer, writer in writers.items():
            writer.finish("activations", _provenance(job, model) | {"layer": layer})
        pieces = model.encoder.count_pieces(words.word)
        write_words(folder / WORDS_FILE, words, columns={"pieces": pieces})


def _write_parts(
    model: WordModel, words: Words, pooling: str, writers: dict[int, ArrayWriter]
) -> None:
    parts = next(iter(writers.values())).parts
    left = [n for n in range(len(parts)) if not all(w.has(n) for w in writers.values())]
    if len(left) < len(parts):
        log.info(f"Resuming: {len(parts) - len(left)} of {len(parts)} parts are done")
    progress = Progress("Extracting", sum(len(parts[n]) for n in left), "words")
    bounds = words.bounds
    for number in left:
        rows = parts[number]
        # A sentence that straddles two parts is read whole by both, and each keeps its own rows.
        first = np.searchsorted(bounds, rows.start, side="right") - 1
        last = np.searchsorted(bounds, rows.stop)
        sentences = [words.word[bounds[i] : bounds[i + 1]] for i in range(first, last)]
        vectors = model.vectors(model.encoder.encode(sentences), list(writers), pooling)
        skipped = rows.start - bounds[first]
        for layer, writer in writers.items():
            writer.write(number, vectors.pop(layer)[skipped : skipped + len(rows)])
        progress.advance(len(rows))


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _provenance(job: Extract, model: WordModel) -> dict[str, Any]:
    planned = job.activations.model
    return {
        "model": planned.source.name,
        "commit": planned.source.commit,
        "model_fingerprint": planned.fingerprint,
        "words_fingerprint": job.activations.text.name,
        "words_table": f"../{WORDS_FILE}",
        "pooling": job.activations.pooling,
        "device": model.model.device.type,
        "versions": {name: version(name) for name in ("conceptgrid", "torch", "transformers")},
    }
