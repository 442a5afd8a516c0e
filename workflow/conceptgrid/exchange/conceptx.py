"""The files of ConceptX, which spell a word `word|||n|||sentence|||position`."""

from pathlib import Path

import numpy as np

from conceptgrid.corpus.formats.parallel import read_parallel
from conceptgrid.corpus.textfile import read_lines
from conceptgrid.corpus.word_table import Words
from conceptgrid.errors import InputError

SEPARATOR = "|||"


def read_tagged_lines(words: Path, labels: Path) -> Words:
    return Words.of(read_parallel(words, labels))


def read_cluster_file(
    path: Path, corpus: Words, corpus_path: Path
) -> tuple[np.ndarray, np.ndarray]:
    """The listed words' rows in `corpus`, and their clusters. Each word is checked against it."""
    bounds = corpus.bounds.tolist()
    clusters: dict[int, int] = {}
    for number, line in read_lines(path):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        # From the right, since the word itself may hold the separator.
        word, *fields = line.rstrip().rsplit(SEPARATOR, 4)
        try:
            _, sentence, position, cluster = map(int, fields)
        except ValueError:
            raise InputError(
                f"{place}: expected word|||n|||sentence|||position|||cluster, not {line[:60]!r}."
            ) from None
        known = 0 <= sentence < len(bounds) - 1
        row = bounds[sentence] + position if known else -1
        found = (
            corpus.word[row] if known and bounds[sentence] <= row < bounds[sentence + 1] else None
        )
        if found != word:
            raise InputError(
                f"{place}: {word!r} should be word {position} of sentence {sentence} (from 0), but "
                f"{corpus_path} has {'no such word' if found is None else repr(found)} there. "
                "If the clustering was made from a filtered corpus, give that corpus's files."
            )
        if row in clusters:
            raise InputError(f"{place}: word {position} of sentence {sentence} is listed twice.")
        clusters[row] = cluster
    if not clusters:
        raise InputError(f"{path} lists no words.")
    return np.array(list(clusters)), np.array(list(clusters.values()))
