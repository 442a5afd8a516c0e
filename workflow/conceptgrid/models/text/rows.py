"""Finds the pieces of the rows of a table, each within its passage."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from conceptgrid.corpus.content import Conversation, Passage, spelled
from conceptgrid.corpus.quoting import quoted
from conceptgrid.corpus.words.table import Spans, Words, roles_at
from conceptgrid.errors import InputError
from conceptgrid.models.text.inputs import Encoded, ModelInput, Tokenised
from conceptgrid.models.text.pieces import LocatedPieces, Splitter

_CHARACTERS_AT_ONCE = 200_000
_VISIBLE = re.compile(r"\S")


class Placement(NamedTuple):
    """Says which pieces of a passage some consecutive rows of a table have."""

    tokens: Tokenised
    positions: np.ndarray
    """(pieces,) their positions in `tokens.ids`, row by row."""
    counts: np.ndarray
    """(rows,) how many pieces each row has."""


def encode_placements(placements: Iterable[Placement], splitter: Splitter) -> Encoded:
    """Return the inputs that give these rows. Windows that hold none of them are left out."""
    inputs: list[ModelInput] = []
    counts, offset = [np.zeros(0, np.int64)], 0
    for tokens, positions, own in placements:
        inputs += tokens.windows(positions.tolist(), offset, splitter.limit, splitter.causal)
        counts.append(own)
        offset += len(positions)
    return Encoded(inputs, np.concatenate(counts))


class RowEncoder:
    """Turns tables of words or tokens into a model's inputs."""

    def __init__(self, splitter: Splitter) -> None:
        self._splitter = splitter
        self._latest: dict[Passage, LocatedPieces] = {}
        """The last passage of the latest call, in which the next call may go on."""
        self._kept: dict[Passage, LocatedPieces] = {}

    def encode(self, words: Words) -> Encoded:
        """Give a row to each of the table's rows."""
        if words.spans is None:
            return self._splitter.words(words.by_sentence(words.word))
        return encode_placements(self.place(words.spans), self._splitter)

    def place(self, spans: Spans) -> Iterator[Placement]:
        """Yield the placement of each passage's rows.

        A passage has several if its template moves a turn, since each one's positions must ascend.
        """
        for rows, passage, located in self.located(spans):
            positions, counts = pieces_of_rows(spans.take(rows), passage, located)
            firsts = np.cumsum(counts) - counts
            moved = np.flatnonzero(positions[firsts[1:]] < positions[firsts[1:] - 1]) + 1
            for run in zip(
                np.split(positions, firsts[moved]), np.split(counts, moved), strict=True
            ):
                yield Placement(located.tokens, *run)

    def located(self, spans: Spans) -> Iterator[tuple[np.ndarray, Passage, LocatedPieces]]:
        """Yield the rows of each passage, the passage, and its pieces."""
        for batch in _batches(spans):
            known = self._latest | {x: self._kept[x] for _, x in batch if x in self._kept}
            new = [passage for _, passage in batch if passage not in known]
            known |= zip(new, self._splitter.locate(new), strict=True)
            self._latest = {batch[-1][1]: known[batch[-1][1]]}
            for rows, passage in batch:
                yield rows, passage, known[passage]

    def tokens(self, words: Words, keep: bool = False) -> Words:
        """Make a table of the tokens of some whole sentences. Each has the tag of its word.

        A token that two words share goes to the first, and one of white space to the next word.
        With `keep`, the passages' pieces are remembered until the next call.
        """
        self._kept = {}
        spans = words.spans or Spans.of_sentences(words)
        places = [np.zeros((0, 4), np.int64)]
        spellings, roles = list[str](), list[str | None]()
        for rows, passage, located in self.located(spans):
            if keep:
                self._kept[passage] = located
            text = spelled(passage)
            own = np.array([*_tokens_of(spans.take(rows), text, located)], np.int64).reshape(-1, 4)
            own[:, 0] = rows[own[:, 0]]
            places.append(own)
            spellings += (text[start:end] for start, end in own[:, 2:].tolist())
            roles += roles_at(passage, own[:, 2])
        owner, piece, start, end = np.concatenate(places).T
        found = replace(spans.take(owner), start=start, end=end, piece=piece)
        found = replace(found, role=np.array(roles, object))
        tokens = replace(words.take(owner), word=spellings, spans=found)
        firsts = np.repeat(tokens.bounds[:-1], np.diff(tokens.bounds))
        return replace(tokens, position=np.arange(len(tokens)) - firsts)


def pieces_of_rows(
    spans: Spans, passage: Passage, located: LocatedPieces
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the pieces of one passage's rows, and how many each row has.

    A word has every piece that covers any of its characters.
    """
    if spans.piece is not None:
        return spans.piece, np.ones(len(spans.piece), np.int64)
    pieces = _in_text_order(located)
    starts, ends = located.spans[pieces].T
    first = np.searchsorted(ends, spans.start, side="right")
    counts = np.searchsorted(starts, spans.end) - first
    for row in np.flatnonzero(counts < 1).tolist():
        word = spelled(passage)[spans.start[row] : spans.end[row]]
        is_visible = any(unicodedata.category(each)[0] in "LNPS" for each in word)
        if isinstance(passage, Conversation) and (is_visible or not len(pieces)):
            raise InputError(
                f"The model's chat template leaves out the word {quoted(word)} "
                f"({spans.role[row]}), as some do with reasoning, so that word has no state. "
                "Set `concepts.unit: token`, which takes only what the model is given."
            )
        # The tokenizer drops such a character, so the piece before it stands in.
        first[row], counts[row] = max(0, first[row] - 1), 1
    pieces = pieces if len(pieces) else np.array([located.tokens.opening])
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return pieces[np.repeat(first, counts) + within], counts


def _in_text_order(located: LocatedPieces) -> np.ndarray:
    """Return the positions of the pieces that cover some of the passage's text, in its order.

    A template may write the turns in another. Mistral's puts the system prompt in the last user's.
    """
    pieces = np.flatnonzero(located.spans[:, 1] > located.spans[:, 0])
    return pieces[np.argsort(located.spans[pieces, 0], kind="stable")]


def _batches(spans: Spans) -> Iterator[list[tuple[np.ndarray, Passage]]]:
    batch, size = [], 0
    for start, stop in pairwise(spans.bounds.tolist()):
        passage = spans.passages[int(spans.passage[start])]
        batch.append((np.arange(start, stop), passage))
        size += len(spelled(passage))
        if size >= _CHARACTERS_AT_ONCE or stop == len(spans.passage):
            yield batch
            batch, size = [], 0


def _tokens_of(
    words: Spans, text: str, located: LocatedPieces
) -> Iterator[tuple[int, int, int, int]]:
    """Yield each token's word, position, start and end, without the white space around it."""
    pieces = _in_text_order(located)
    following = np.searchsorted(words.end, located.spans[pieces, 0], side="right")
    starts = words.start.tolist()
    for piece, word, (start, end) in zip(
        pieces.tolist(), following.tolist(), located.spans[pieces].tolist(), strict=True
    ):
        if word == len(starts):
            break
        if spelling := text[start:end].strip():
            if end > starts[word]:
                start = text.index(spelling, start)
                yield word, piece, start, start + len(spelling)
        elif (visible := _VISIBLE.search(text, start)) and visible.start() >= starts[word]:
            yield word, piece, start, end
