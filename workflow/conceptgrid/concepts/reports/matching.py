"""Finds the rows that two clusterings both hold, also where their models split text differently."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from conceptgrid.cluster.codes import Codes
from conceptgrid.concepts.cells import Cell
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.corpus import tasks
from conceptgrid.corpus.content import as_json
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Spans, Words
from conceptgrid.fingerprint import fingerprint


class RowMatcher:
    """It remembers the last few clusterings, since each is compared with several others."""

    def __init__(self) -> None:
        self._read = lru_cache(maxsize=8)(read_clustering)

    def shared_codes(self, first: Cell, second: Cell) -> tuple[Codes, Codes]:
        """Return each cell's codes of the rows that both hold, in the same order.

        Rows of one table are matched by their positions. Two tokenizers number their tokens
        differently, and imported prose its sentences, so those are matched by their characters.
        """
        cells = (first, second)
        texts = [cell.fit.extraction.text for cell in cells]
        members = [self._read(cell.align.clustering.output) for cell in cells]
        if texts[0].name == texts[1].name or not any(each.words.spans for each in members):
            keys = [_positions(each.words) for each in members]
        else:
            keys = [
                _characters(text, each.words) for text, each in zip(texts, members, strict=True)
            ]
        one, other = (each.reset_index() for each in keys)
        both = one.merge(other, on=list(keys[0].columns))
        rows, other_rows = both[["index_x", "index_y"]].to_numpy().T
        return members[0].codes[rows], members[1].codes[other_rows]


def _positions(words: Words) -> pd.DataFrame:
    length = 1 if words.length is None else words.length
    return pd.DataFrame({"sentence": words.sentence, "position": words.position, "length": length})


def _characters(text: Corpus, words: Words) -> pd.DataFrame:
    """Identify some rows of `text` by the content of their passage and their characters in it."""
    table = _imported_in_passages(text) if text.excerpt.imported else read_words(text.output)
    spans, first = table.spans or Spans.of_sentences(table), table.rows_of(words)
    last = first if words.length is None else first + words.length - 1
    numbers, passages = np.unique(spans.passage[first], return_inverse=True)
    contents = np.array([fingerprint(as_json(spans.passages[n])) for n in numbers.tolist()])
    keys = pd.DataFrame(
        {"passage": contents[passages], "start": spans.start[first], "end": spans.end[last]}
    )
    # A passage can occur twice, and the bytes of one character can be several tokens.
    return keys.assign(repeat=keys.groupby(list(keys.columns)).cumcount())


def _imported_in_passages(text: Corpus) -> Words:
    """Return the imported train split with the passages in which a model reads its words.

    No table holds those, so the task is read again in both ways.
    """
    task, seed = text.excerpt.task, text.excerpt.seed
    tasks.fetch(task)
    imported = Words.of(text.excerpt.reader(task, seed).train)
    whole = Words.of(tasks.read_sentences(task, seed).train)
    # Sentences and sections can fall into different splits. Each sentence then stays alone.
    return replace(imported, spans=whole.spans) if imported.word == whole.word else imported
