"""The rows in which one concept is active, each in its passage. They are read part by part."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from conceptgrid.activations.stored import WORDS_FILE
from conceptgrid.cluster.codes import Codes
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.index.stored_index import StoredIndex
from conceptgrid.corpus.content import spelled
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Spans, Words

_NUMBERS = dict.fromkeys(["sentence", "position", "passage", "start", "end"], "int64")
_TYPES = {"strength": "float32", "word": "str", **_NUMBERS, "role": "str"}
_COLUMNS = ["strength", "word", "sentence", "position", "passage", "role", "start", "end", "text"]


class CodedRows(Protocol):
    """Some rows with their codes: the fitted ones, or those of one shard."""

    def members(self, unit: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the ascending numbers of the rows in which a unit is active, and its strengths."""

    def rows(self, numbers: np.ndarray) -> Words:
        """Return the rows that have some ascending numbers, with their spans and passages."""


@dataclass(frozen=True)
class CodedSample:
    fitted: FittedConcepts

    def members(self, unit: int) -> tuple[np.ndarray, np.ndarray]:
        codes = self.fitted.codes
        entries = np.flatnonzero(codes.indices == unit)
        return np.searchsorted(codes.indptr, entries, "right") - 1, codes.data[entries]

    def rows(self, numbers: np.ndarray) -> Words:
        return self._words.take(numbers)

    @cached_property
    def _words(self) -> Words:
        if (words := self.fitted.words).spans:
            return words
        # Each sentence is a passage, and not all its words need have been fitted.
        whole = read_words(self.fitted.stored.path.with_name(WORDS_FILE))
        spans = Spans.of_sentences(whole).take(self.fitted.members.rows)
        lengths = np.array([len(each) for each in words.word], np.int64)
        return replace(words, spans=replace(spans, end=spans.start + lengths))


@dataclass(frozen=True)
class CodedShard:
    """A shard, whose sentences and passages have their numbers in the whole index."""

    index: StoredIndex
    number: int

    def members(self, unit: int) -> tuple[np.ndarray, np.ndarray]:
        entries = self.index.shard(self.number).entries(self.index.key, range(unit, unit + 1))
        return entries.row, entries.strength

    def rows(self, numbers: np.ndarray | None = None) -> Words:
        rows, listed = self.index.shard(self.number).rows(numbers), self.index.listed[self.number]
        assert rows.spans is not None
        first, spans = listed.first_passage, rows.spans
        passages = {first + number: each for number, each in spans.passages.items()}
        spans = replace(spans, passage=spans.passage + first, passages=passages)
        return replace(rows, sentence=rows.sentence + listed.first_sentence, spans=spans)

    def codes(self) -> Codes:
        """Read the (rows, units) codes."""
        return self.index.shard(self.number).by_unit(self.index.key).T.tocsr()


def all_of(parts: Iterable[CodedRows], unit: int) -> pd.DataFrame:
    return _joined(batches_of(parts, unit))


def batches_of(parts: Iterable[CodedRows], unit: int) -> Iterator[pd.DataFrame]:
    """Yield all of a unit's occurrences, in one frame for each part that has any."""
    for part in parts:
        numbers, strengths = part.members(unit)
        if len(numbers):
            yield _frame(part.rows(numbers), strengths)


def strongest_of(parts: list[CodedRows], unit: int, count: int) -> pd.DataFrame:
    """Return a unit's strongest occurrences, from the strongest on. The first wins a tie."""
    found = _best(parts, unit, count, None)
    return found.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def sample_of(parts: list[CodedRows], unit: int, count: int, seed: int) -> pd.DataFrame:
    """Return some of a unit's occurrences, each with the same chance, in the order of the parts."""
    return _best(parts, unit, count, np.random.default_rng(seed))


def _joined(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Put frames of occurrences under each other. There may be none."""
    empty = pd.DataFrame(columns=_COLUMNS).astype(_TYPES)
    return pd.concat([empty, *frames], ignore_index=True)


def _best(
    parts: list[CodedRows], unit: int, count: int, rng: np.random.Generator | None
) -> pd.DataFrame:
    """Keep the members with the highest strengths or draws, and only then read their rows."""
    kept = pd.DataFrame()
    for number, part in enumerate(parts):
        rows, strengths = part.members(unit)
        rank = strengths if rng is None else rng.random(len(rows))
        own = pd.DataFrame({"part": number, "row": rows, "strength": strengths, "rank": rank})
        kept = pd.concat([kept, own], ignore_index=True)
        kept = kept.nlargest(count, "rank", keep="first").sort_index()
    return _joined(
        _frame(parts[own["part"].iloc[0]].rows(own["row"].to_numpy()), own["strength"].to_numpy())
        for _, own in kept.groupby("part")
    )


def _frame(rows: Words, strengths: np.ndarray) -> pd.DataFrame:
    assert rows.spans is not None
    spans, columns = rows.spans, {"strength": strengths}
    columns |= {key: getattr(rows, key) for key in ("word", "sentence", "position")}
    columns |= {key: getattr(spans, key) for key in ("passage", "role", "start", "end")}
    texts = {n: spelled(spans.passages[n]) for n in np.unique(spans.passage).tolist()}
    # As objects, the rows of one passage share its text, which may be a whole book.
    text = pd.Series([texts[number] for number in spans.passage.tolist()], dtype=object)
    return pd.DataFrame(columns).astype(_TYPES).assign(text=text)
