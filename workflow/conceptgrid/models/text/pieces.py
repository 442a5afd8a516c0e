"""From words or running text to a model's inputs, keeping track of where each piece belongs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from conceptgrid.corpus.content import (
    Content,
    Conversation,
    Pair,
    Templated,
    read_part,
    spelled,
    start_of,
)
from conceptgrid.corpus.segmenting import Span
from conceptgrid.errors import InputError
from conceptgrid.models.text.chat import Chat

Sentences = Sequence[Sequence[str]]


def require_pooling(pooling: str) -> None:
    if pooling not in ("mean", "first", "last"):
        raise InputError(f"Unknown pooling {pooling!r}. Choose from: mean, first, last.")


@dataclass(frozen=True)
class Stretch:
    """One input to the model: a sentence or text, or a stretch of one that is too long."""

    ids: list[int]
    positions: range
    """The positions whose states it supplies. Each piece is supplied by one stretch."""
    pieces: range
    """The pieces at those positions, numbered through all the sentences."""
    types: list[int] | None = None
    """For a pair, the token type of each of `ids`, where the model takes those."""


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
        require_pooling(pooling)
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


class Frame(NamedTuple):
    """What a model is given around the pieces that are read."""

    context: list[int]
    """Before them: a start token, or all that precedes a reply."""
    closing: list[int]
    types: list[int] | None = None
    """The token types of the whole input."""


@dataclass(frozen=True)
class Pieces:
    """The part of a running text that the model reads."""

    ids: list[int]
    spans: list[Span]
    """Each piece's characters in the whole text."""
    seen: Span
    """The characters that the pieces cover."""
    frame: Frame
    gap: Span = (0, 0)
    """Those among them that are cut out, between the two texts of a long pair."""
    lacks_context: bool = False
    """Whether a conversation was too long for the model to be given all that precedes."""

    @property
    def parts(self) -> list[Span]:
        (start, end), (cut, resumed) = self.seen, self.gap
        return [(start, cut), (resumed, end)] if resumed > cut else [self.seen]

    def seen_in(self, text: str) -> str:
        return "\n".join(text[start:end].strip() for start, end in self.parts)


class Splitter:
    """A tokenizer, for a model that takes `limit` pieces at once.

    `start` is a token to put first in words and texts alike, where the tokenizer adds none.
    With `plain_only`, a text that a chat template has spelled does not get it.
    """

    def __init__(
        self, tokenizer: Any, limit: int, start: int | None = None, plain_only: bool = False
    ) -> None:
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
        self._may_lack_start = start is not None and ids == both and plain_only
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

    @cached_property
    def chat(self) -> Chat:
        return Chat(self.tokenizer)

    def cut(self, texts: Sequence[Content], view: View) -> list[Pieces]:
        """Split texts, pairs or conversations, and keep of each what the view allows.

        The model's input is `frame.context + ids + frame.closing`, and `ids` are read.
        """
        if not getattr(self.tokenizer, "is_fast", False):
            raise InputError(
                f"{type(self.tokenizer).__name__} does not say where its pieces lie in a text, "
                "which probes need. Choose a model that has a tokenizer.json."
            )
        if view.windowed and (view.pieces or 0) > self.limit:
            raise InputError(
                f"The model takes {self.limit} pieces at once. Choose a smaller `window`."
            )
        texts = [self.chat.settled(text) for text in texts]
        # A window has no context, so it takes a conversation or a pair for its words alone.
        bare = [x for x in texts if isinstance(x, str) or (view.windowed and x.form != "templated")]
        plain = dict(zip(bare, self._plain(bare, view), strict=True))
        found = []
        for text in texts:
            if isinstance(text, str) or text in plain:
                found.append(plain[text])
            elif isinstance(text, Conversation):
                found.append(self._conversation(text, view))
            elif isinstance(text, Pair):
                found.append(self._pair(text, view))
            else:
                assert isinstance(text, Templated)  # No marked text is left unsettled.
                found.append(self._templated(text, view))
        return found

    def texts(
        self, texts: Sequence[Sequence[int]], frames: Sequence[Frame] | None = None
    ) -> Encoded:
        """A row for each piece of texts that are cut. Their frames are read but get no rows."""
        frames = frames or [Frame(self._text_start, self._after)] * len(texts)
        bounds = [0, *accumulate(map(len, texts))]
        stretches = [
            Stretch(
                [*context, *ids, *closing],
                range(len(context), len(context) + len(ids)),
                range(start, start + len(ids)),
                types,
            )
            for ids, (context, closing, types), start in zip(texts, frames, bounds, strict=False)
        ]
        return Encoded(stretches, np.ones(bounds[-1], np.int64))

    def _plain(self, texts: Sequence[Content], view: View) -> Iterator[Pieces]:
        if not texts:
            return
        frame = Frame([], []) if view.windowed else Frame(self._text_start, self._after)
        space = "" if view.windowed else self._space
        split = self._split([space + read_part(x) for x in texts], return_offsets_mapping=True)
        for text, ids, ends in zip(texts, split["input_ids"], split["offset_mapping"], strict=True):
            start = start_of(text)
            spans = _moved(ends, start - len(space), start)
            whole = Pieces(ids, spans, (start, len(spelled(text))), frame)
            yield self._kept(whole, self._room(frame, view), view.keep)

    def _templated(self, text: Templated, view: View) -> Pieces:
        """It gets those of the tokenizer's own special tokens that it does not spell out."""
        split = self._split([text.text], markers=True, return_offsets_mapping=True)
        ids, spans = split["input_ids"][0], split["offset_mapping"][0]
        # Where the template opens with no start token, its own first piece takes that place.
        before, after = ids[:1] if self._may_lack_start else self._before, self._after
        first = len(before) if ids[: len(before)] == before else 0
        own = slice(first, -len(after) if after and ids[-len(after) :] == after else None)
        frame = Frame([], []) if view.windowed else Frame(before, after)
        whole = Pieces(ids[own], spans[own], (0, len(text.text)), frame)
        return self._kept(whole, self._room(frame, view), view.keep)

    def _conversation(self, conversation: Conversation, view: View) -> Pieces:
        """Where the model cannot take it all, the context can claim up to half of the input."""
        context, ids, spans = self.chat.render(conversation)
        room = self._room(Frame(context[: self.limit // 2], []), view)
        seen = (spans[0][0] if spans else conversation.start, len(conversation.text))
        kept = self._kept(Pieces(ids, spans, seen, Frame([], [])), room, view.keep)
        if view.keep == "end":
            context += ids[:-room]
        excess = len(context) + len(kept.ids) - self.limit
        if excess > 0:  # The first piece stays, as the model parks its attention there.
            context = context[:1] + context[1 + excess :]
        return Pieces(kept.ids, kept.spans, kept.seen, Frame(context, []), lacks_context=excess > 0)

    def _pair(self, pair: Pair, view: View) -> Pieces:
        """The separator is read too. The longer text is cut first, as tokenizers do it."""
        frame, between, types = self._pair_marks
        split = self._split([pair.first, pair.second], return_offsets_mapping=True)
        (a, b), (a_spans, b_spans) = split["input_ids"], split["offset_mapping"]
        room, joint = max(2, self._room(frame, view) - len(between)), len(pair.first)
        first = Pieces(a, a_spans, (0, joint), frame)
        first = self._kept(first, max(room // 2, room - max(1, len(b))), view.keep)
        second = Pieces(b, _moved(b_spans, joint + 1), (joint + 1, len(pair.text)), frame)
        second = self._kept(second, room - len(first.ids), view.keep)
        if types:
            runs = (types[0], types[1] * len(first.ids), types[2], types[3] * len(second.ids))
            frame = frame._replace(types=[*chain(*runs), *types[4]])
        gap = (first.seen[1], second.seen[0])
        return Pieces(
            first.ids + between + second.ids,
            first.spans + [(joint, joint + 1)] * len(between) + second.spans,
            (first.seen[0], second.seen[1]),
            frame,
            (0, 0) if gap == (joint, joint + 1) else gap,
        )

    @cached_property
    def _pair_marks(self) -> tuple[Frame, list[int], list[list[int]] | None]:
        """The frame, the separator, and the types: before, of A, between, of B, and after."""
        found = self.tokenizer("a", "a")
        ids, owners, types = found["input_ids"], found.sequence_ids(), found.get("token_type_ids")
        a, b = owners.index(0), owners.index(1)
        a_end, b_end = a + owners.count(0), b + owners.count(1)
        if a_end == b:  # The tokenizer would run the two together, as GPT-2's does.
            return Frame(self._text_start, self._after), self._split(["\n"])["input_ids"][0], None
        frame = Frame(ids[:a] or self._text_start, ids[b_end:])
        if not any(types or ()):
            return frame, ids[a_end:b], None
        before = types[:a] or [0] * len(frame.context)
        return frame, ids[a_end:b], [before, [types[a]], types[a_end:b], [types[b]], types[b_end:]]

    def _room(self, frame: Frame, view: View) -> int:
        room = self.limit - len(frame.context) - len(frame.closing)
        return min(room, view.pieces or room)

    def _kept(self, whole: Pieces, room: int, keep: str) -> Pieces:
        kept = slice(room) if keep == "start" else slice(-room, None)
        spans, seen = whole.spans[kept], whole.seen
        if len(whole.ids) > room:
            seen = (seen[0], spans[-1][1]) if keep == "start" else (spans[0][0], seen[1])
        return Pieces(whole.ids[kept] or self._unknown, spans or [seen], seen, whole.frame)

    def _split(self, texts: list[str], markers: bool = False, **more: bool) -> Any:
        return self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=not markers, verbose=False, **more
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


def _moved(spans: Iterable[Span], by: int, least: int = 0) -> list[Span]:
    return [(max(least, start + by), max(least, end + by)) for start, end in spans]
