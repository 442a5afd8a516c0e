"""NeuroX's activation files: JSON Lines and HDF5."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from conceptgrid.corpus.datafile import split_at_spaces
from conceptgrid.corpus.textfile import open_bytes
from conceptgrid.corpus.word_table import Words
from conceptgrid.errors import InputError
from conceptgrid.exchange.incoming import OTHER_CORPUS, Incoming

_SENTENCE_NUMBER = re.compile(rb'"linex_index"\s*:\s*(\d+)')
_REPEAT = re.compile(r" \(Occurrence \d+\)$")  # How a repeated sentence is told apart in HDF5.
_PIECE_MARK = re.compile(r"##|</w>|@@|[Ġ▁]")
_BYTE_PIECES = re.compile(r"(?:<0x[0-9A-F]{2}>)+")
# Byte-level BPE spells a printable byte as itself, and the others as the characters from 256 on.
_UNPRINTABLE_BYTES = dict(enumerate([*range(33), *range(127, 161), 173], 256))
_UNKNOWN = re.compile(r"\[UNK\]|<unk>")


def read_json_lines(path: Path, corpus: Words) -> Incoming:
    sentences = corpus.by_sentence(corpus.word)
    numbers: list[int] = []
    for place, line in _lines(path):
        if not (found := _SENTENCE_NUMBER.search(line)):
            raise InputError(f'{place}: no "linex_index". Is this a NeuroX activation file?')
        if numbers and int(found[1]) <= numbers[-1]:
            raise InputError(f"{place}: sentence {int(found[1])} follows sentence {numbers[-1]}.")
        numbers.append(int(found[1]))
        _check_number(place, numbers[-1], sentences)

    def blocks() -> Iterator[tuple[str, np.ndarray]]:
        for (place, line), number in zip(_lines(path), numbers, strict=True):
            try:
                features = json.loads(line)["features"]
                tokens = [str(feature["token"]) for feature in features]
                values = [[layer["values"] for layer in each["layers"]] for each in features]
                block = np.array(values, dtype=np.float64).transpose(1, 0, 2)
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{place}: cut short or not NeuroX's layout ({error}).") from None
            _check_words(place, number, tokens, sentences[number])
            yield place, block

    return _incoming(path, corpus, numbers, blocks())


def read_hdf5(path: Path, corpus: Words) -> Incoming:
    import h5py

    sentences = corpus.by_sentence(corpus.word)
    try:
        with h5py.File(path, "r") as file:
            index = json.loads(file["sentence_to_index"][0])
            texts = {int(number): _REPEAT.sub("", text) for text, number in index.items()}
            numbers = sorted(int(name) for name in file if name.isdecimal())
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: cut short or not NeuroX's layout ({error}).") from None
    for number in numbers:
        _check_number(str(path), number, sentences)
        if number in texts:
            _check_words(
                str(path), number, split_at_spaces(texts[number].strip()), sentences[number]
            )

    def blocks() -> Iterator[tuple[str, np.ndarray]]:
        with h5py.File(path, "r") as file:
            for number in numbers:
                place = f"{path}, data set {number}"
                try:
                    block = np.asarray(file[str(number)], dtype=np.float64)
                except (OSError, ValueError, TypeError) as error:
                    raise InputError(f"{place}: cannot be read ({error}).") from None
                if block.ndim != 3 or block.shape[1] != len(sentences[number]):
                    raise InputError(
                        f"{place}: has the shape {block.shape}, not (layers, "
                        f"{len(sentences[number])} words, width). {OTHER_CORPUS}"
                    )
                yield place, block

    return _incoming(path, corpus, numbers, blocks())


def _lines(path: Path) -> Iterator[tuple[str, bytes]]:
    # As bytes, past the limits on text files: one sentence's vectors take megabytes.
    with open_bytes(path) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                yield f"{path}, line {number}", line


def _incoming(
    path: Path, corpus: Words, numbers: list[int], blocks: Iterator[tuple[str, np.ndarray]]
) -> Incoming:
    if not numbers:
        raise InputError(f"{path} holds no sentences.")
    first = next(blocks)
    layers, _, width = first[1].shape

    def alike() -> Iterator[np.ndarray]:
        for place, block in chain([first], blocks):
            if block.shape[::2] != (layers, width):
                raise InputError(
                    f"{place}: {block.shape[0]} layers of width {block.shape[2]}, "
                    f"where the first sentence has {layers} of width {width}."
                )
            yield block

    return Incoming(path, np.flatnonzero(np.isin(corpus.sentence, numbers)), layers, width, alike())


def _check_number(place: str, number: int, sentences: Sequence[Any]) -> None:
    if number >= len(sentences):
        raise InputError(
            f"{place}: sentence {number} (from 0) is past the corpus's {len(sentences):,} "
            f"sentences. {OTHER_CORPUS}"
        )


def _check_words(place: str, number: int, tokens: list[str], words: list[str]) -> None:
    for position, (token, word) in enumerate(zip(tokens, words, strict=False)):
        if not _spells(token, word):
            raise InputError(
                f"{place}: word {position} of sentence {number} (from 0) is {token!r}, "
                f"but the corpus has {word!r}. {OTHER_CORPUS}"
            )
    if len(tokens) != len(words):
        raise InputError(
            f"{place}: sentence {number} (from 0) has {len(tokens)} words, but {len(words)} in "
            f"the corpus. {OTHER_CORPUS}"
        )


def _spells(token: str, word: str) -> bool:
    """Whether a token, which is a word's pieces joined, can be this word.

    Tokenizers may lower its case, strip its accents, spell it in bytes or not know it.
    """
    if token == word or _UNKNOWN.search(token):
        return True
    token = _BYTE_PIECES.sub(_from_byte_pieces, token)
    decoded = token.translate(_UNPRINTABLE_BYTES).encode("latin-1", "replace")
    return _folded(word) in (_folded(token), _folded(decoded.decode(errors="replace")))


def _from_byte_pieces(pieces: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("<0x|>", "", pieces[0])).decode(errors="replace")


def _folded(text: str) -> str:
    """Without piece marks, case, accents, spaces and control characters."""
    text = re.sub("``|''", '"', _PIECE_MARK.sub("", text))  # As XLNet and ALBERT spell quotes.
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(x for x in letters if unicodedata.category(x)[0] not in "MCZ" and x not in "#@")
