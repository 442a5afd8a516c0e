"""Splits passages into pieces, exactly as the model's tokenizer and chat template do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from conceptgrid.corpus.content import (
    Content,
    Conversation,
    Marked,
    Pair,
    Passage,
    Presplit,
    Templated,
    read_part,
    spelled,
    start_of,
)
from conceptgrid.corpus.prose.segmenting import Span
from conceptgrid.errors import InputError
from conceptgrid.models.text.chat import Chat
from conceptgrid.models.text.inputs import (
    SENTENCE_OVERLAP,
    TEXT_OVERLAP,
    Encoded,
    ModelInput,
    Tokenised,
)
from conceptgrid.models.text.views import Frame, Pieces, View

Sentences = Sequence[Sequence[str]]


class LocatedPieces(NamedTuple):
    """A whole passage's pieces, and where each of them lies."""

    tokens: Tokenised
    spans: np.ndarray
    """(pieces, 2) characters of the passage's text. Those of special tokens are empty."""


class Splitter:
    """A tokenizer, for a model that takes `limit` pieces at once.

    `start` is a token to put first in words and texts alike, where the tokenizer adds none.
    With `plain_only`, a text that a chat template has spelled does not get it.
    """

    def __init__(
        self, tokenizer: Any, limit: int, start: int | None = None, plain_only: bool = False
    ) -> None:
        self.tokenizer, self.limit = tokenizer, limit
        self.causal = False
        """Whether the model reads from left to right, which decides how windows are used."""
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

    def words(self, sentences: Sentences) -> Encoded:
        """Give a row to each word. Each is split alone, as it is spelled in mid-sentence."""
        pieces = self.pieces_of(chain.from_iterable(sentences))
        ids = [[piece for word in sentence for piece in pieces[word]] for sentence in sentences]
        counts = [len(pieces[word]) for sentence in sentences for word in sentence]
        inputs = self.texts(ids, overlap=SENTENCE_OVERLAP).inputs
        return Encoded(inputs, np.array(counts, dtype=np.int64))

    def pieces_of(self, words: Iterable[str]) -> dict[str, list[int]]:
        types = list(dict.fromkeys(words))
        split = self._split([self._space + word for word in types])["input_ids"] if types else []
        return {word: ids or self._unknown for word, ids in zip(types, split, strict=True)}

    @cached_property
    def chat(self) -> Chat:
        return Chat(self.tokenizer)

    def locate(self, passages: Sequence[Passage]) -> list[LocatedPieces]:
        """Split whole passages, and say where each piece lies. Probes get the same pieces."""
        running = [x for x in passages if not isinstance(x, Presplit | Conversation)]
        cut, found = iter(self.cut(running, View()) if running else ()), []
        for passage in passages:
            if isinstance(passage, Conversation):
                self._require_offsets()
                context, ids, _, places = self.chat.render(passage)
                found.append(LocatedPieces(self.tokenised(ids, Frame(context, [])), places))
                continue
            pieces = self._presplit(passage) if isinstance(passage, Presplit) else next(cut)
            tokens, first = self.tokenised(pieces.ids, pieces.frame), len(pieces.frame.context)
            spans = np.zeros((len(tokens.ids), 2), np.int64)
            spans[first : first + len(pieces.ids)] = pieces.spans
            if isinstance(passage, Presplit):
                tokens = tokens._replace(overlap=SENTENCE_OVERLAP)
            elif isinstance(passage, Pair):
                spans[spans[:, 0] == len(passage.first)] = 0  # These are the separator's.
            elif isinstance(passage, Templated | Marked):
                _place_frame(passage.text, pieces, spans)
            found.append(LocatedPieces(tokens, spans))
        return found

    def cut(self, texts: Sequence[Content], view: View) -> list[Pieces]:
        """Split texts, pairs or conversations, and keep of each what the view allows.

        The model's input is `frame.context + ids + frame.closing`, and `ids` are read.
        """
        self._require_offsets()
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
        self,
        texts: Sequence[Sequence[int]],
        frames: Sequence[Frame] | None = None,
        overlap: float = TEXT_OVERLAP,
    ) -> Encoded:
        """Give a row to each piece that `cut` kept. The frames are read, but get no rows."""
        frames = frames or [self.frame] * len(texts)
        inputs: list[ModelInput] = []
        offset = 0
        for ids, frame in zip(texts, frames, strict=True):
            wanted = range(len(frame.context), len(frame.context) + len(ids))
            tokens = self.tokenised(ids, frame)._replace(overlap=overlap)
            inputs += tokens.windows(wanted, offset, self.limit, self.causal)
            offset += len(ids)
        return Encoded(inputs, np.ones(offset, np.int64))

    @property
    def opening(self) -> int:
        """How many special tokens open a plain text."""
        return len(self._before)

    @property
    def frame(self) -> Frame:
        """The special tokens around a plain text."""
        return Frame(self._before, self._after)

    def tokenised(self, ids: Sequence[int], frame: Frame) -> Tokenised:
        """Return the whole passage that some pieces make within their frame."""
        # A causal model parks its attention on a conversation's first piece, so that stays.
        opening = min(len(frame.context), max(1, self.opening))
        whole = [*frame.context, *ids, *frame.closing]
        return Tokenised(whole, opening, len(frame.closing), frame.types)

    def _require_offsets(self) -> None:
        if not getattr(self.tokenizer, "is_fast", False):
            raise InputError(
                f"{type(self.tokenizer).__name__} does not say where its pieces lie in a text, so "
                "it reads only words that are split already. Choose a model that has a "
                "tokenizer.json, or give one sentence a line with `format: tokens`."
            )

    def _presplit(self, sentence: Presplit) -> Pieces:
        """Split a sentence as `words` does. Each piece gets at least one character of its word."""
        pieces, ids, spans, start = self.pieces_of(sentence.words), [], [], 0
        spaced = [self._space + word for word in sentence.words]
        is_fast = getattr(self.tokenizer, "is_fast", False)
        offsets = self._split(spaced, return_offsets_mapping=True) if is_fast else None
        for number, word in enumerate(sentence.words):
            whole = [(0, len(spaced[number]))] * len(pieces[word])
            for first, last in (offsets and offsets["offset_mapping"][number]) or whole:
                first = min(max(0, first - len(self._space)), len(word) - 1)
                spans.append((start + first, start + max(first + 1, last - len(self._space))))
            ids += pieces[word]
            start += len(word) + 1
        return Pieces(ids, spans, (0, start - 1), self.frame)

    def _plain(self, texts: Sequence[Content], view: View) -> Iterator[Pieces]:
        if not texts:
            return
        frame, space = self._frame_for(view), self._space if view.legacy else ""
        split = self._split([space + read_part(x) for x in texts], return_offsets_mapping=True)
        for text, ids, spans in zip(
            texts, split["input_ids"], split["offset_mapping"], strict=True
        ):
            start = start_of(text)
            whole = Pieces(
                ids, _moved(spans, start - len(space)), (start, len(spelled(text))), frame
            )
            yield self._kept(whole, self._room(frame, view), view.keep)

    def _templated(self, text: Templated, view: View) -> Pieces:
        """Split a text with markers, and add those special tokens that it does not spell out."""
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
        context, ids, spans, _ = self.chat.render(conversation)
        seen = (spans[0][0] if spans else conversation.start, len(conversation.text))
        room = self._room(Frame(context[: self.limit // 2], []), view)
        if view.keep == "end" and room:
            context += ids[:-room]
        kept = self._kept(Pieces(ids, spans, seen, Frame(context, [])), room, view.keep)
        if view.legacy and (excess := len(context) + len(kept.ids) - self.limit) > 0:
            return replace(kept, frame=Frame(context[:1] + context[1 + excess :], []))
        return kept

    def _pair(self, pair: Pair, view: View) -> Pieces:
        """Split a pair, with its separator. The longer text is cut first, as tokenizers do it."""
        frame, between, types = self._pair_marks
        frame = frame._replace(context=frame.context or self._frame_for(view).context)
        split = self._split([pair.first, pair.second], return_offsets_mapping=True)
        (a, b), (a_spans, b_spans) = split["input_ids"], split["offset_mapping"]
        most = self._room(frame, view)
        room = max(2, most - len(between)) if most else len(a) + len(b) + 2
        joint = len(pair.first)
        first = Pieces(a, a_spans, (0, joint), frame)
        first = self._kept(first, max(room // 2, room - max(1, len(b))), view.keep)
        second = Pieces(b, _moved(b_spans, joint + 1), (joint + 1, len(pair.text)), frame)
        second = self._kept(second, room - len(first.ids), view.keep)
        if types:
            before = types[0] or [0] * len(frame.context)
            runs = (before, types[1] * len(first.ids), types[2], types[3] * len(second.ids))
            frame = frame._replace(types=[*chain(*runs), *types[4]])
        gap = (first.seen[1], second.seen[0])
        return Pieces(
            first.ids + between + second.ids,
            first.spans + [(joint, joint + 1)] * len(between) + second.spans,
            (first.seen[0], second.seen[1]),
            frame,
            (0, 0) if gap == (joint, joint + 1) else gap,
            first.left_out + second.left_out,
        )

    @cached_property
    def _pair_marks(self) -> tuple[Frame, list[int], list[list[int]] | None]:
        """A pair's frame and separator, and the token types of its five parts."""
        found = self.tokenizer("a", "a")
        ids, owners, types = found["input_ids"], found.sequence_ids(), found.get("token_type_ids")
        a, b = owners.index(0), owners.index(1)
        a_end, b_end = a + owners.count(0), b + owners.count(1)
        if a_end == b:  # The tokenizer would run the two together, as GPT-2's does.
            return self.frame, self._split(["\n"])["input_ids"][0], None
        frame = Frame(ids[:a], ids[b_end:])
        if not any(types or ()):
            return frame, ids[a_end:b], None
        runs = [types[:a], [types[a]], types[a_end:b], [types[b]], types[b_end:]]
        return frame, ids[a_end:b], runs

    def _frame_for(self, view: View) -> Frame:
        if view.windowed:
            return Frame([], [])
        if view.legacy and not self._before and self.tokenizer.bos_token_id is not None:
            return Frame([self.tokenizer.bos_token_id], self._after)
        return self.frame

    def _room(self, frame: Frame, view: View) -> int | None:
        """Return the most pieces that are read within this frame, or None for all."""
        if not view.legacy:
            return view.pieces
        room = self.limit - len(frame.context) - len(frame.closing)
        return min(room, view.pieces or room)

    def _kept(self, whole: Pieces, room: int | None, keep: str) -> Pieces:
        room = room or len(whole.ids)
        kept = slice(room) if keep == "start" else slice(-room, None)
        spans, seen = whole.spans[kept], whole.seen
        if left_out := max(0, len(whole.ids) - room):
            seen = (seen[0], spans[-1][1]) if keep == "start" else (spans[0][0], seen[1])
        ids = whole.ids[kept] or self._unknown
        return Pieces(ids, spans or [seen], seen, whole.frame, left_out=left_out)

    def _split(self, texts: list[str], markers: bool = False, **more: bool) -> Any:
        return self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=not markers, verbose=False, **more
        )


def _place_frame(text: str, pieces: Pieces, spans: np.ndarray) -> None:
    """Give the pieces next to those that are read their `spans`, if the text spells them out."""
    first, start, end = len(pieces.frame.context), pieces.spans[0][0], pieces.spans[-1][1]
    if first and text[:start].strip():
        spans[first - 1] = 0, start
    if pieces.frame.closing and text[end:].strip():
        spans[first + len(pieces.ids)] = end, len(text)


def _moved(spans: list[Span], by: int) -> list[Span]:
    return [(max(0, start + by), max(0, end + by)) for start, end in spans] if by else spans
