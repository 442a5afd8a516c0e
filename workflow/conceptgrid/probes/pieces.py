"""From running text to the pieces that a model is given, each with its span and word."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from conceptgrid.activations.recipe import View
from conceptgrid.corpus.segmenting import Span, word_spans
from conceptgrid.errors import InputError


@dataclass(frozen=True)
class Pieces:
    """The part of a text that the model reads."""

    ids: list[int]
    spans: list[Span]
    """Each piece's characters in the whole text."""
    seen: Span
    """The characters that the pieces cover."""


class TextEncoder:
    def __init__(self, tokenizer: Any, limit: int, view: View) -> None:
        """`limit` is how many pieces the model takes at once."""
        if not getattr(tokenizer, "is_fast", False):
            raise InputError(
                f"{type(tokenizer).__name__} does not say where its pieces lie in a text, which "
                "probes need. Choose a model that has a tokenizer.json."
            )
        self._tokenizer, self._keep = tokenizer, view.keep
        self.pad_id: int = tokenizer.pad_token_id or 0
        unknown = (tokenizer.unk_token_id, tokenizer.eos_token_id, self.pad_id)
        self._unknown = next(token for token in unknown if token is not None)
        self.before: list[int] = []
        self.after: list[int] = []
        self._space = ""
        if not view.windowed:
            self._learn_wrapping()
        self._room = limit - len(self.before) - len(self.after)
        if view.windowed and view.pieces and view.pieces > limit:
            raise InputError(f"The model takes {limit} pieces at once. Choose a smaller `window`.")
        self._room = min(self._room, view.pieces or self._room)

    def encode(self, texts: Sequence[str]) -> list[Pieces]:
        split = self._split([self._space + text for text in texts])
        return [
            self._cut(text, ids, offsets)
            for text, ids, offsets in zip(
                texts, split["input_ids"], split["offset_mapping"], strict=True
            )
        ]

    def _learn_wrapping(self) -> None:
        # Byte-level tokenizers need a leading space for the first word to split as it does later.
        first, second, both = self._split(["a", " cat", "a cat"])["input_ids"]
        self._space = " " if first + second == both else ""
        wrapped = self._tokenizer("a cat", return_special_tokens_mask=True)
        start = wrapped["special_tokens_mask"].index(0)
        self.before = wrapped["input_ids"][:start]
        self.after = wrapped["input_ids"][start + len(both) :]
        # Causal models park their attention on the first position, which then says little of
        # its own piece and is tens of times longer than the others. A start token takes that role.
        if not self.before and self._tokenizer.bos_token_id is not None:
            self.before = [self._tokenizer.bos_token_id]

    def _split(self, texts: list[str]) -> Any:
        return self._tokenizer(
            texts,
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            verbose=False,
        )

    def _cut(self, text: str, ids: list[int], offsets: list[Span]) -> Pieces:
        if not ids:
            return Pieces([self._unknown], [(0, len(text))], (0, len(text)))
        shift = len(self._space)
        spans = [(max(0, start - shift), max(0, end - shift)) for start, end in offsets]
        if len(ids) <= self._room:
            return Pieces(ids, spans, (0, len(text)))
        if self._keep == "start":
            return Pieces(ids[: self._room], spans[: self._room], (0, spans[self._room - 1][1]))
        return Pieces(ids[-self._room :], spans[-self._room :], (spans[-self._room][0], len(text)))


def words_of(text: str, spans: Sequence[Span]) -> list[tuple[int, str]]:
    """The number and spelling of each piece's word. A bare space belongs to the next word."""
    words = word_spans(text)
    if not words:
        return [(0, "")] * len(spans)
    ends = [end for _, end in words]
    numbers = [min(bisect_right(ends, start), len(words) - 1) for start, _ in spans]
    return [(number, text[slice(*words[number])]) for number in numbers]
