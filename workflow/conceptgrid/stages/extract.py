"""Stream one forward pass over a text into a store for each layer."""

import logging
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from conceptgrid.activations.stored import CHUNK_ROWS, PART_ROWS, WORDS_FILE, layer_path
from conceptgrid.models.layers import resolve_layers
from conceptgrid.plan.extractions import Extract, Shard
from conceptgrid.progress import Progress
from conceptgrid.store.arrays import ArrayWriter
from conceptgrid.store.atomic import damaged, partial_path, require_space, resumable
from conceptgrid.store.parquet import read_columns, write_columns

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

log = logging.getLogger(__name__)

# Each word's number of pieces; and the layers' widths, with the provenance.
_Receipt = tuple[np.ndarray, dict[str, Any]]


def extract(job: Extract) -> None:
    # It stays in Arrow's form: as Python objects, the words would make memory grow with the text.
    words, _ = read_columns(job.activations.text.output, "words")
    with resumable(job.output) as folder:
        pieces, about = _collect(job, words) if job.shards else _fill(job, words)
        for layer, writer in _writers(job, len(words), about["widths"]).items():
            writer.finish("activations", about["provenance"] | {"layer": layer})
        columns = {name: words[name] for name in words.column_names}
        write_columns(folder / WORDS_FILE, "words", columns | {"pieces": pieces})
        for leftover in (*folder.glob("parts-*"), *folder.glob(".*.partial*")):
            leftover.unlink()


def extract_shard(job: Shard) -> None:
    words, _ = read_columns(job.extraction.activations.text.output, "words")
    pieces, about = _fill(job.extraction, words, job.parts)
    write_columns(job.output, "words", {"pieces": pieces}, about)


def _collect(job: Extract, words: pa.Table) -> _Receipt:
    """Check what the shards wrote."""
    receipts = [read_columns(shard.output, "words") for shard in job.shards]
    about = receipts[0][1]
    writers = _writers(job, len(words), about["widths"]).values()
    for shard in job.shards:
        if not all(writer.has(part) for writer in writers for part in shard.parts):
            raise damaged(shard.output, "a part that it vouches for is missing or altered")
    return np.concatenate([table["pieces"].to_numpy() for table, _ in receipts]), about


def _fill(job: Extract, words: pa.Table, parts: range | None = None) -> _Receipt:
    """Write those of the parts that no earlier attempt finished."""
    from conceptgrid.models.runtime import Runtime  # Sealing the shards' work needs no torch.

    planned = job.activations.model
    planned.require_unchanged()
    model, name = Runtime.load(planned.source), planned.source.name
    widths = list(model.widths(resolve_layers(job.layers, model.traits.depth, name)).values())
    size = len(words) * sum(widths) * np.dtype(job.activations.dtype).itemsize
    layers = ", ".join(map(str, job.layers))
    log.info(f"Extracting layers {layers} of {name}: {len(words):,} words, {size / 1e6:,.0f} MB")
    require_space(job.output, size - _bytes_in(partial_path(job.output)))

    writers = _writers(job, len(words), widths)
    rows = writers[job.layers[0]].parts
    parts = parts or range(len(rows))
    left = {n: rows[n] for n in parts if not all(writer.has(n) for writer in writers.values())}
    if len(left) < len(parts):
        log.info(f"Resuming: {len(parts) - len(left)} of {len(parts)} parts are done")
    write_parts(model, words, left, job.activations.pooling, writers)
    spelled = (words["word"][rows[n].start : rows[n].stop].to_pylist() for n in parts)
    pieces = np.concatenate(
        [
            np.array([len(s[w]) for w in part], np.int32)
            for part in spelled
            for s in [model.splitter.pieces_of(part)]
        ]
    )
    return pieces, {"widths": widths, "provenance": _provenance(job, model)}


def write_parts(
    model: "Runtime",
    words: pa.Table,
    parts: dict[int, range],
    pooling: str,
    writers: dict[int, ArrayWriter],
) -> None:
    progress = Progress("Extracting", sum(map(len, parts.values())), "words")
    starts = np.flatnonzero(np.diff(words["sentence"].to_numpy(), prepend=-1))
    bounds = np.append(starts, len(words))
    for number, rows in parts.items():
        # A sentence that straddles two parts is read whole by both, and each keeps its own rows.
        first = np.searchsorted(bounds, rows.start, side="right") - 1
        last = np.searchsorted(bounds, rows.stop)
        sentences = [
            words["word"][bounds[i] : bounds[i + 1]].to_pylist() for i in range(first, last)
        ]
        vectors = model.vectors(model.encode(sentences), list(writers), pooling)
        skipped = rows.start - bounds[first]
        for layer, writer in writers.items():
            writer.write(number, vectors.pop(layer)[skipped : skipped + len(rows)])
        progress.advance(len(rows))


def _writers(job: Extract, words: int, widths: list[int]) -> dict[int, ArrayWriter]:
    return {
        layer: ArrayWriter(
            layer_path(partial_path(job.output), layer),
            (words, width),
            PART_ROWS,
            CHUNK_ROWS,
            job.activations.dtype,
            name=f"Cannot store layer {layer} of {job.activations.model.source.name}",
        )
        for layer, width in zip(job.layers, widths, strict=True)
    }


def _bytes_in(folder: Path) -> int:
    # Finished parts only: other shards' scratch files come and go meanwhile.
    return sum(path.stat().st_size for path in folder.glob("*.zarr/c.*.0"))


def _provenance(job: Extract, model: "Runtime") -> dict[str, Any]:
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
