"""From words or running text to a model's inputs, keeping track of where each piece belongs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import numpy as np

from conceptgrid.corpus.segmenting import Span
from conceptgrid.errors import InputError

Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Stretch:
    """One input to the model: a sentence or text, or a stretch of one that is too long."""

    ids: list[int]
    positions: range
    """The positions whose states it supplies. Each piece is supplied by one stretch."""
    pieces: range
    """The pieces at those positions, numbered through all the sentences."""


@dataclass(frozen=True)
class Encoded:
    stretches: list[Stretch]
    counts: np.ndarray
    """(rows,) how many pieces are pooled into each row, such as a word; never 0."""

    @property
    def rows(self) -> np.ndarray:
        """(pieces,) the row of each piece."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def weights(self, pooling: str) -> np.ndarray:
        """(pieces,) each piece's share in the vector of its row."""
        if pooling == "mean":
            return np.repeat(1 / self.counts, self.counts).astype(np.float32)
        if pooling not in ("first", "last"):
            raise InputError(f"Unknown pooling {pooling!r}. Choose from: mean, first, last.")
        ends = np.cumsum(self.counts)
        weights = np.zeros(self.counts.sum(), np.float32)
        weights[ends - (self.counts if pooling == "first" else 1)] = 1
        return weights


@dataclass(frozen=True)
class View:
    """Which pieces of a running text the model is given."""

    windowed: bool = False
    """A window is bare pieces; a whole text gets the model's special tokens around it."""
    pieces: int | None = None
    """At most this many. None: all that the model can take."""
    keep: str = "start"


@dataclass(frozen=True)
class Pieces:
    """The part of a running text that the model reads."""

    ids: list[int]
    spans: list[Span]
    """Each piece's characters in the whole text."""
    seen: Span
    """The characters that the pieces cover."""


class Splitter:
    """A tokenizer, for a model that takes `limit` pieces at once.

    `start` is a token to put first in words and texts alike, where the tokenizer adds none.
    """

    def __init__(self, tokenizer: Any, limit: int, start: int | None = None) -> None:
        self.tokenizer, self.limit = tokenizer, limit
        self.pad_id: int = tokenizer.pad_token_id or 0
        unknown = (tokenizer.unk_token_id, tokenizer.eos_token_id, self.pad_id)
        self._unknown = [next(token for token in unknown if token is not None)]

        # Byte-level tokenizers need the leading space; some others add it and would double it.
        first, second, both = self._split(["a", " cat", "a cat"])["input_ids"]
        self._space = " " if first + second == both else ""

        wrapped = tokenizer("a cat", return_special_tokens_mask=True)
        ids, own = wrapped["input_ids"], wrapped["special_tokens_mask"].index(0)
        self._before, self._after = ids[:own], ids[own + len(both) :]
        if start is not None and ids == both:
            self._before = [start]
        # Causal models park their attention on the first position, which then says little of its
        # own piece and is tens of times longer than the others. In texts a start token takes it.
        self._text_start = self._before or [n for n in [tokenizer.bos_token_id] if n is not None]

    def words(self, sentences: Sentences, causal: bool) -> Encoded:
        """A row for each word. Each is split alone, as it is spelled in mid-sentence."""
        pieces = self.pieces_of(chain.from_iterable(sentences))
        stretches: list[Stretch] = []
        offset = 0
        for sentence in sentences:
            ids = [piece for word in sentence for piece in pieces[word]]
            stretches += self._stretches(ids, offset, causal)
            offset += len(ids)
        counts = [len(pieces[word]) for sentence in sentences for word in sentence]
        return Encoded(stretches, np.array(counts, dtype=np.int64))

    def pieces_of(self, words: Iterable[str]) -> dict[str, list[int]]:
        types = list(dict.fromkeys(words))
        split = self._split([self._space + word for word in types])["input_ids"] if types else []
        return {word: ids or self._unknown for word, ids in zip(types, split, strict=True)}

    def cut(self, texts: Sequence[str], view: View) -> list[Pieces]:
        """Split running texts, and keep of each what the view allows."""
        if not getattr(self.tokenizer, "is_fast", False):
            raise InputError(
                f"{type(self.tokenizer).__name__} does not say where its pieces lie in a text, "
                "which probes need. Choose a model that has a tokenizer.json."
            )
        room = self.limit - (0 if view.windowed else len(self._text_start) + len(self._after))
        if view.windowed and (view.pieces or 0) > room:
            raise InputError(f"The model takes {room} pieces at once. Choose a smaller `window`.")
        room, space = min(room, view.pieces or room), "" if view.windowed else self._space
        kept = slice(room) if view.keep == "start" else slice(-room, None)
        split = self._split([space + text for text in texts], return_offsets_mapping=True)
        found = []
        for text, ids, ends in zip(texts, split["input_ids"], split["offset_mapping"], strict=True):
            spans = [(max(0, a - len(space)), max(0, b - len(space))) for a, b in ends[kept]]
            seen = (0, len(text))
            if len(ids) > room:
                seen = (0, spans[-1][1]) if view.keep == "start" else (spans[0][0], len(text))
            found.append(Pieces(ids[kept] or self._unknown, spans or [seen], seen))
        return found

    def texts(self, texts: Sequence[Sequence[int]]) -> Encoded:
        """A row for each piece of texts that are cut. Special tokens are read but get no row."""
        first, bounds = len(self._text_start), [0, *accumulate(map(len, texts))]
        stretches = [
            Stretch(
                [*self._text_start, *ids, *self._after],
                range(first, first + len(ids)),
                range(start, start + len(ids)),
            )
            for ids, start in zip(texts, bounds, strict=False)
        ]
        return Encoded(stretches, np.ones(bounds[-1], np.int64))

    def _split(self, texts: list[str], **more: bool) -> Any:
        return self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, verbose=False, **more
        )

    def _stretches(self, ids: list[int], offset: int, causal: bool) -> Iterator[Stretch]:
        """Full inputs that overlap by half. A piece comes from where it has most context."""
        room = self.limit - len(self._before) - len(self._after)
        last = max(0, len(ids) - room)
        starts = [*range(0, last, max(1, room // 2)), last]
        done = 0
        for start, following in zip(starts, [*starts[1:], None], strict=True):
            stop = min(start + room, len(ids))
            supplied = stop if following is None or causal else (following + stop) // 2
            shift = len(self._before) - start
            if supplied > done:
                yield Stretch(
                    ids=self._before + ids[start:stop] + self._after,
                    positions=range(done + shift, supplied + shift),
                    pieces=range(offset + done, offset + supplied),
                )
            done = supplied
