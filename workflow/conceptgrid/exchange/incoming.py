"""Stores the activations that another tool made, once they are matched to a corpus."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from conceptgrid.activations.imported import Import, read_imports
from conceptgrid.activations.stored import (
    CHUNK_ROWS,
    PART_ROWS,
    WORDS_FILE,
    layer_path,
    spell_layers,
)
from conceptgrid.corpus.quoting import quoted
from conceptgrid.corpus.words.stored import write_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.progress import Progress
from conceptgrid.store.arrays import ArrayWriter
from conceptgrid.store.atomic import atomic, require_space

OTHER_CORPUS = (
    "Give the corpus that the file was made from, split into the same words; "
    "its sentence numbers may count a filtered corpus, such as ConceptX's -sentences.json."
)
DROPPED = "dropped by the tokenizer"


@dataclass(frozen=True)
class ExternalVectors:
    """The vectors in another tool's file, which are read block by block."""

    path: Path
    rows: np.ndarray
    """(words,) the rows of the corpus that have vectors, ascending."""
    layers: int
    width: int
    blocks: Iterator[np.ndarray]
    """Arrays of the shape (layers, some words, width), in the order of `rows`."""
    left_out: Counter[str]
    """How many words of the corpus have no vector, for each cause that the file shows."""
    unused: int
    """How many of the file's vectors belong to no word."""


def store_import(
    incoming: ExternalVectors, corpus: Words, layers: Sequence[int], named: Path
) -> Path:
    """Store the vectors as these layers, beside earlier imports under the same name."""
    corpus = replace(corpus, tag=None)
    words = corpus.take(incoming.rows)
    record = Import(
        incoming.path.name,
        tuple(layers),
        incoming.width,
        "",
        words.fingerprint(),
        corpus.fingerprint(),
    )
    _check_against_earlier(record, named)
    output = named / spell_layers(layers)
    if os.path.lexists(output) or (os.path.lexists(named) and not named.is_dir()):
        taken = output if named.is_dir() else named
        raise InputError(f"{taken} is in the way, and is kept. Move it, or choose another --name.")
    require_space(output, 4 * len(words) * len(layers) * incoming.width)
    digest = hashlib.sha256()
    progress = Progress("Importing", len(words), "words")
    with atomic(output) as folder:
        shape = (len(words), incoming.width)
        writers = [ArrayWriter(layer_path(folder, n), shape, PART_ROWS, CHUNK_ROWS) for n in layers]
        for number, part in enumerate(_parts(incoming.blocks)):
            _check_finite(part, number * PART_ROWS, words, incoming.path)
            digest.update(part.tobytes())
            for writer, values in zip(writers, part, strict=True):
                writer.write(number, values)
            progress.advance(part.shape[1])
        for layer, writer in zip(layers, writers, strict=True):
            provenance = {"imported_from": record.source, "words_fingerprint": record.words}
            writer.finish("activations", provenance | {"layer": layer})
        write_words(folder / WORDS_FILE, words)
        replace(record, vectors=digest.hexdigest()[:16]).write(folder)
    return output


def _check_against_earlier(record: Import, named: Path) -> None:
    """Refuse an import that does not fit the earlier ones under its name."""
    for folder, earlier in read_imports(named).items():
        if (earlier.words, earlier.corpus) != (record.words, record.corpus):
            raise InputError(f"{folder} holds vectors of other words. Choose another --name.")
        if again := set(earlier.layers) & set(record.layers):
            raise InputError(
                f"{folder} already holds layer {min(again)}. Remove it, or choose another --name."
            )


def _parts(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Regroup the blocks as float32 arrays that each fill one part of a store."""
    held: list[np.ndarray] = []
    count = 0
    for block in blocks:
        with np.errstate(over="ignore"):
            held.append(block.astype(np.float32))
        count += block.shape[1]
        while count >= PART_ROWS:
            joined = np.concatenate(held, axis=1)
            yield joined[:, :PART_ROWS]
            held, count = [joined[:, PART_ROWS:]], count - PART_ROWS
    if count:
        yield np.concatenate(held, axis=1)


def _check_finite(part: np.ndarray, first_row: int, words: Words, path: Path) -> None:
    if len(bad := np.flatnonzero(~np.isfinite(part).all(axis=(0, 2)))):
        row = first_row + bad[0]
        raise InputError(
            f"{path}: the vector of {quoted(words.word[row])} (sentence {words.sentence[row]}, "
            f"word {words.position[row]}) holds NaN or infinity."
        )
