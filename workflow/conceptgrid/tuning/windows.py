"""Reads whole passages for a classifier of texts, whose answer depends on every token."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conceptgrid.corpus.content import Conversation, Passage
from conceptgrid.corpus.words.table import Spans, Words
from conceptgrid.models.text.inputs import ModelInput, Tokenised
from conceptgrid.models.text.pieces import LocatedPieces, Splitter
from conceptgrid.models.text.rows import RowEncoder, pieces_of_rows


class Window(NamedTuple):
    """One input of a model, and the rows of a table whose tokens it holds."""

    input: ModelInput
    rows: np.ndarray
    """(positions,) the row of each of the input's `positions`."""


class WholePassage(NamedTuple):
    passage: Passage
    rows: np.ndarray
    """The table's rows that lie in it."""
    windows: list[Window]
    """Together they cover it. Where they overlap, a token is listed in each that holds it."""


def whole_passages(splitter: Splitter, words: Words) -> Iterator[WholePassage]:
    """Yield each passage that has a row in the table, however few of its words are rows."""
    spans = words.spans or Spans.of_sentences(words)
    for rows, passage, located in RowEncoder(splitter).located(spans):
        wanted, counts = pieces_of_rows(spans.take(rows), passage, located)
        tokens = located.tokens
        if isinstance(passage, Conversation):
            tokens = _with_closing_markers(splitter, passage, located)
        order = np.argsort(wanted, kind="stable")  # A template may move a turn.
        windows = _windows(tokens, wanted[order], np.repeat(rows, counts)[order], splitter.limit)
        yield WholePassage(passage, rows, list(windows))


def _with_closing_markers(
    splitter: Splitter, conversation: Conversation, located: LocatedPieces
) -> Tokenised:
    """Return all that the template writes, which goes on after a reply's last character.

    A decoder's head reads the last token, so the markers after the last word close every window.
    """
    ids = splitter.chat.opening(conversation)
    last_word = np.flatnonzero(located.spans[:, 1]).max(initial=0)
    closing = np.clip(len(ids) - last_word - 1, 0, splitter.limit // 4)
    return Tokenised(ids, located.tokens.opening, int(closing))


def _windows(
    tokens: Tokenised, wanted: np.ndarray, rows: np.ndarray, limit: int
) -> Iterator[Window]:
    """Yield a passage's windows.

    `wanted` holds ascending positions in it, and `rows` the row of each.
    """
    if len(tokens.ids) <= limit:
        yield Window(ModelInput(tokens.ids, wanted.tolist(), range(len(rows)), tokens.types), rows)
        return
    every = range(len(tokens.ids))
    for window in tokens.windows(every, 0, limit, causal=False):
        shift = window.pieces[0] - window.positions[0]
        inside = [tokens.opening + shift, len(window.ids) - tokens.closing + shift]
        first, last = np.searchsorted(wanted, inside).tolist()
        positions = (wanted[first:last] - shift).tolist()
        yield Window(
            replace(window, positions=positions, pieces=range(first, last)), rows[first:last]
        )
