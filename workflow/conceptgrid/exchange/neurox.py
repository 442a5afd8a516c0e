"""Reads NeuroX's activation files, which are JSON Lines or HDF5."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np

from conceptgrid.corpus.files.datafile import split_at_spaces
from conceptgrid.corpus.files.textfile import open_bytes
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.exchange.incoming import DROPPED, OTHER_CORPUS, ExternalVectors
from conceptgrid.exchange.tokens import GAP, match_tokens, may_be_dropped

LAYER_IN_NAME = re.compile(r"-layer(-?\d+)\.(?:json|hdf5)(?:\.gz|\.zstd?)?$")
"""NeuroX's `--decompose_layers` names its files like this."""
_VALUES = re.compile(rb'"values"\s*:\s*\[[^\]]*\]')
_REPEAT = re.compile(r" \(Occurrence \d+\)$")  # How a repeated sentence is told apart in HDF5.

_Record = tuple[str, int, list[str]]
"""A sentence has its place in the file, its line of the corpus from 0, and its tokens."""


def read_json_lines(path: Path, corpus: Words) -> ExternalVectors:
    def records() -> Iterator[_Record]:
        for place, line in _lines(path):
            if b'"linex_index"' not in line:
                raise InputError(f'{place}: no "linex_index". Is this a NeuroX activation file?')
            with _expecting_neurox(place):
                record = json.loads(_VALUES.sub(b'"values":0', line))  # They are slow to parse.
                tokens = [str(feature["token"]) for feature in record["features"]]
                yield place, int(record["linex_index"]), tokens

    def blocks() -> Iterator[np.ndarray]:
        for place, line in _lines(path):
            with _expecting_neurox(place):
                features = json.loads(line)["features"]
                values = [[layer["values"] for layer in each["layers"]] for each in features]
                yield np.array(values or [[[]]], dtype=np.float64).transpose(1, 0, 2)

    return _match_to_corpus(path, corpus, records(), blocks())


def read_hdf5(path: Path, corpus: Words) -> ExternalVectors:
    import h5py

    def data_sets() -> Iterator[tuple[str, int, str | None, np.ndarray]]:
        with _expecting_neurox(str(path)), h5py.File(path, "r") as file:
            index = json.loads(file["sentence_to_index"][0])
            texts = {int(number): _REPEAT.sub("", text) for text, number in index.items()}
            for number in sorted(int(name) for name in file if name.isdecimal()):
                block = np.asarray(file[str(number)], dtype=np.float64)
                yield f"{path}, data set {number}", number, texts.get(number), block

    records = ((place, n, _tokens(place, text, block)) for place, n, text, block in data_sets())
    return _match_to_corpus(path, corpus, records, (block for *_, block in data_sets()))


def _tokens(place: str, text: str | None, block: np.ndarray) -> list[str]:
    """Return a token for each vector of a block (layers, tokens, width). Zeros get an empty one.

    The text is the tokens joined, or in older files the whole line, however much the model read.
    """
    if block.ndim != 3:
        raise InputError(f"{place}: has the shape {block.shape}, not (layers, words, width).")
    filled = np.asarray(block.any(axis=(0, 2)))
    tokens = ["[UNK]"] * len(filled) if text is None else text.split(" ")
    words = split_at_spaces((text or "").strip())
    if len(tokens) != len(filled) == len(words) and filled.all():
        return words  # From a writer that splits at any run of spaces.
    if len(tokens) < len(filled):
        raise InputError(f"{place}: has {len(filled)} vectors for a text of {len(tokens)} words.")
    return [token if has_vector else "" for token, has_vector in zip(tokens, filled, strict=False)]


def _lines(path: Path) -> Iterator[tuple[str, bytes]]:
    # One sentence's vectors take megabytes, which the readers of text files would refuse.
    with open_bytes(path) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                yield f"{path}, line {number}", line


@contextmanager
def _expecting_neurox(place: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{place}: cut short or not NeuroX's layout ({error}).") from None


def _match_to_corpus(
    path: Path, corpus: Words, records: Iterable[_Record], blocks: Iterator[np.ndarray]
) -> ExternalVectors:
    """Find each token's word. `blocks` has an array (layers, tokens, width) for each record."""
    sentences, starts = corpus.by_sentence(corpus.word), corpus.bounds.tolist()
    left_out = Counter[str]()
    rows: list[int] = []
    chosen: list[tuple[str, list[int]]] = []
    previous = -1
    blank = unsettled = unused = 0
    for place, line, tokens in records:
        if line <= previous:
            raise InputError(f"{place}: sentence {line} follows sentence {previous}.")
        previous, pairs = line, {}
        if tokens and GAP.fullmatch("".join(tokens)):
            blank, unsettled = blank + 1, unsettled + 1
        else:
            # NeuroX numbers blank lines, and the corpus does not. A line whose every word the
            # tokenizer dropped looks blank too, until the sentence after it is seen.
            number = line - blank
            for words in sentences[number : number + unsettled]:
                if not all(may_be_dropped(word, tokens) for word in words):
                    break
                left_out[DROPPED] += len(words)
                blank, number = blank - 1, number + 1
            if number >= len(sentences):
                raise InputError(
                    f"{place}: sentence {number} (from 0) is past the corpus's "
                    f"{len(sentences):,} sentences. {OTHER_CORPUS}"
                )
            pairs = match_tokens(place, number, tokens, sentences[number], left_out)
            rows += (starts[number] + position for position in pairs)
            unsettled = 0
        chosen.append((place, list(pairs.values())))
        unused += len(tokens) - len(pairs)
    if not rows:
        raise InputError(f"{path} holds no sentences.")

    kept = (
        (place, block[:, columns])
        for (place, columns), block in zip(chosen, blocks, strict=True)
        if columns
    )
    first = next(kept)
    layers, _, width = first[1].shape

    def same_shape() -> Iterator[np.ndarray]:
        for place, block in chain([first], kept):
            if block.shape[::2] != (layers, width):
                raise InputError(
                    f"{place}: {block.shape[0]} layers of width {block.shape[2]}, "
                    f"where the first sentence has {layers} of width {width}."
                )
            yield block

    return ExternalVectors(path, np.array(rows), layers, width, same_shape(), left_out, unused)
