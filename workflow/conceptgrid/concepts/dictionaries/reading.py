"""How a study made its rows of its passages, so that new text can be read in the same way."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from conceptgrid.cluster.vectors import Vectors
from conceptgrid.corpus import passages
from conceptgrid.corpus.content import (
    Content,
    Conversation,
    Passage,
    Presplit,
    as_json,
    from_json,
    like,
    read_part,
    spelled,
)
from conceptgrid.corpus.given import given_content
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Spans, Words, roles_at
from conceptgrid.errors import InputError

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

log = logging.getLogger(__name__)

_CANDIDATES = 100


@dataclass(frozen=True)
class RowRecipe:
    """How a study turns passages into rows."""

    unit: str = "word"
    """What a row is: "word" or "token"."""
    forms: tuple[str, ...] = ()
    """The forms of the study's passages. There are none if its sentences came as words."""
    roles: tuple[str, ...] | None = None
    """The turns of a conversation that give rows. By default, the part that probes read."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["unit"], tuple(stored["forms"]), tuple(stored["roles"] or ()) or None)

    def as_passage(self, given: Any, place: str = "The text") -> Content:
        """Read a user's text, list of messages or record. `place` is what an error calls it."""
        content = given_content(given, place, self._in_form)
        try:
            spelled(content).encode()  # Bytes that are not UTF-8 arrive as surrogates.
        except UnicodeError:
            raise InputError(f"{place} is not UTF-8. Check the encoding of its source.") from None
        return content

    def table(
        self, contents: Sequence[Passage], runtime: "Runtime", tokenized: bool = False
    ) -> Words:
        """Make a table of the rows of some new passages.

        Each row's `sentence` and `passage` are the index of its passage in `contents`. With
        `tokenized`, a text is split into words only at white space.
        """
        records = [self._record(content, tokenized) for content in contents]
        words = self._placed(records, within=bool(self.forms))
        if self.unit == "word":
            return words
        from conceptgrid.models.text.rows import RowEncoder

        return RowEncoder(runtime.splitter).tokens(words)

    def places(self, contents: Sequence[Passage], rows: Words, tokenized: bool = False) -> Spans:
        """Say where the rows that `table` made of `contents` stand in those texts.

        These are the rows' own spans, unless the study read words alone. The rows then stand in
        passages that are the words joined by spaces.
        """
        assert rows.spans
        if self.forms or not len(rows):
            return rows.spans
        records = [self._record(content, tokenized) for content in contents]
        alone, given = (self._placed(records, within).spans for within in (False, True))
        assert alone and given
        starts, own = ((each.passage << 32) + each.start for each in (alone, rows.spans))
        word = (np.searchsorted(starts, own, side="right") - 1).clip(0)
        shift = (given.start - alone.start)[word]
        return replace(given.take(word), start=rows.spans.start + shift, end=rows.spans.end + shift)

    def _in_form(self, text: str) -> Content:
        """Make a bare text a user's turn, if the study has only conversations, and such rows."""
        if not self.forms or not set(self.forms) <= {"prompt", "reply"}:
            return like(text, self.forms)
        if "user" in self.roles if self.roles else "prompt" in self.forms:
            return Conversation.of(("user", text))
        _warn_of_bare_text()
        return text

    def _record(self, content: Passage, tokenized: bool) -> Sentence:
        if isinstance(content, Presplit):
            return Sentence(content.words, ())
        text = read_part(content)
        words = tuple(text.split() if tokenized else split_words(text))
        whole = None if isinstance(content, str) else content
        record = passages.own(Sentence(words, (), spelled(content), whole=whole))
        return passages.with_roles(record, self.roles) if self.roles else record

    def _placed(self, records: Sequence[Sentence], within: bool) -> Words:
        """Make a table with a passage for each record, which is its own or just its words."""
        records = records if within else [Sentence(each.words, ()) for each in records]
        words = Words.of(records, tagged=False)
        own = (each.within.passage if each.within else Presplit(each.words) for each in records)
        spans = words.spans or Spans.of(records)
        return replace(
            words, spans=replace(spans, passage=words.sentence, passages=dict(enumerate(own)))
        )


@cache
def _warn_of_bare_text() -> None:
    log.warning(
        "Warning: these concepts are of turns within conversations, and a bare text is read "
        "without a chat template, so its states differ. Give it as a list of messages."
    )


def reference_of(words: Words, store: Vectors) -> dict[str, Any]:
    """Choose a row of a store whose vector is cheap to compute again, and keep all that this takes.

    `words` is the store's table. The row is the first of a short passage.
    """
    spans = words.spans
    if spans is None:
        return {"sentence": words.word[: words.bounds[1]], "vector": store[:1][0].tolist()}
    firsts = islice(spans.bounds[:-1].tolist(), _CANDIDATES)
    contents = {row: as_json(spans.passages[int(spans.passage[row])]) for row in firsts}
    row = min(contents, key=lambda row: len(contents[row]))
    return {
        "passage": contents[row],
        "start": int(spans.start[row]),
        "end": int(spans.end[row]),
        "piece": None if spans.piece is None else int(spans.piece[row]),
        "vector": store[row : row + 1][0].tolist(),
    }


def reference_rows(reference: dict[str, Any]) -> Words:
    """Make a table whose first row is the one that `reference_of` chose."""
    if "sentence" in reference:
        return Words.of([Sentence(tuple(reference["sentence"]), ())], tagged=False)
    passage, zero = from_json(reference["passage"]), np.zeros(1, np.int64)
    start, end, piece = (reference[key] for key in ("start", "end", "piece"))
    role = np.array(roles_at(passage, [start]), object)
    pieces = None if piece is None else zero + piece
    spans = Spans(zero, zero + start, zero + end, role, {0: passage}, pieces)
    return Words(zero, zero, [spelled(passage)[start:end]], spans=spans)
