"""Reads the files of ConceptX, which spell a word `word|||n|||sentence|||position`."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from unicodedata import normalize

import numpy as np

from conceptgrid.corpus.files.textfile import head_lines, read_chunks, read_lines
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.exchange.incoming import DROPPED, OTHER_CORPUS, ExternalVectors

SEPARATOR = "|||"
_FIELDS = ("word", "n", "sentence", "position", "cluster")
_BLOCK = 4096
_LIST = re.compile(r'\s*\[\s*"')


def read_clusters(path: Path, corpus: Words) -> tuple[np.ndarray, np.ndarray]:
    """Return the listed words' rows in `corpus`, (words,), and their clusters, (words,)."""
    lines = ((f"line {number}", line.rstrip()) for number, line in read_lines(path) if line.strip())
    return _locate(path, lines, corpus, _FIELDS)


def read_points(points: Path, vocab: Path, corpus: Words) -> ExternalVectors:
    values, entries = _load(points), _load(vocab)
    if values.ndim != 2 or values.dtype.kind != "f":
        raise InputError(
            f"{points} holds {values.dtype} {values.shape}, not (words, width) floats."
        )
    if entries.ndim != 1 or entries.dtype.kind != "U":
        raise InputError(f"{vocab} holds {entries.dtype} {entries.shape}, not a list of strings.")
    if len(values) != len(entries):
        raise InputError(f"{points} has {len(values):,} words, but {vocab} has {len(entries):,}.")
    numbered = ((f"entry {number}", str(entry)) for number, entry in enumerate(entries))
    rows, _ = _locate(vocab, numbered, corpus, _FIELDS[:-1])
    # ConceptX passes on the zeros that NeuroX writes for a word with no pieces.
    filled = np.flatnonzero(values.any(axis=1))
    if not (order := filled[np.argsort(rows[filled])]).size:
        raise InputError(f"{points} holds only zeros.")
    blocks = (values[order[start : start + _BLOCK]][None] for start in range(0, len(order), _BLOCK))
    zeros = len(rows) - len(order)
    return ExternalVectors(
        points, rows[order], 1, values.shape[1], blocks, Counter({DROPPED: zeros}), zeros
    )


def read_sentences(path: Path) -> list[str] | None:
    """Read a `-sentences.json`, which is one list of strings. Return None for any other file."""
    if not (path.is_file() and _LIST.match("".join(head_lines(path)))):
        return None
    try:
        sentences = json.loads(b"".join(read_chunks(path)))
    except (ValueError, RecursionError) as error:
        if ".json" not in path.suffixes:
            return None
        raise InputError(f"{path}: cut short or not a JSON list of sentences ({error}).") from None
    for number, sentence in enumerate(sentences):
        if not (isinstance(sentence, str) and sentence.strip()):
            raise InputError(f"{path}: entry {number} (from 0) is empty or no string. Mend it.")
    return [" ".join(sentence.split()) for sentence in sentences]


def vocab_entries(words: Words) -> Iterator[str]:
    """Spell each word as ConceptX does, with `n` counting the occurrences of its spelling."""
    seen = Counter[str]()
    for word, sentence, position in zip(words.word, words.sentence, words.position, strict=True):
        seen[word] += 1
        yield SEPARATOR.join(map(str, (word, seen[word], sentence, position)))


def _load(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{path} is no whole .npy file of plain numbers or strings ({error}). "
            "Pickled objects are not loaded; save them again as `array.astype(str)`."
        ) from None


def _locate(
    path: Path, entries: Iterable[tuple[str, str]], corpus: Words, fields: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each entry's row in the corpus and its last field. The row must hold its word."""
    bounds = corpus.bounds.tolist()
    last: dict[int, int] = {}
    for place, entry in entries:
        # From the right, since the word itself may hold the separator.
        word, *rest = entry.rsplit(SEPARATOR, len(fields) - 1)
        try:
            numbers = dict(zip(fields[1:], map(int, rest), strict=True))
        except ValueError:
            expected = SEPARATOR.join(fields)
            raise InputError(f"{path}, {place}: expected {expected}, not {entry[:60]!r}.") from None
        sentence, position = numbers["sentence"], numbers["position"]
        rows = (
            range(*bounds[sentence : sentence + 2]) if 0 <= sentence < len(bounds) - 1 else range(0)
        )
        found = corpus.word[rows[position]] if 0 <= position < len(rows) else None
        if found != word:
            # An accent that is a character of its own would look the same.
            spell = ascii if normalize("NFC", found or "") == normalize("NFC", word) else repr
            there = "no such word" if found is None else spell(found[:60])
            raise InputError(
                f"{path}, {place}: {spell(word[:60])} should be word {position} of sentence "
                f"{sentence} (from 0), but the corpus has {there} there. {OTHER_CORPUS}"
            )
        if rows[position] in last:
            raise InputError(
                f"{path}, {place}: word {position} of sentence {sentence} is listed twice."
            )
        last[rows[position]] = numbers[fields[-1]]
    if not last:
        raise InputError(f"{path} lists no words.")
    return np.array(list(last)), np.array(list(last.values()))
