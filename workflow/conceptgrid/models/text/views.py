"""Which pieces of a text are asked for, and what a `Splitter` gives for them."""

from dataclasses import dataclass
from typing import NamedTuple

from conceptgrid.corpus.prose.segmenting import Span


@dataclass(frozen=True)
class View:
    """Says which pieces of a running text are read."""

    windowed: bool = False
    """Whether the pieces are for a rollout's window, which has no special tokens or context."""
    pieces: int | None = None
    """The most pieces that are read. None reads all, in overlapping windows if need be."""
    keep: str = "start"
    """Which end of a longer text is read: "start" or "end"."""
    legacy: bool = False
    """Whether to read as the probes of conceptgrid 0.2.0 were trained.

    A plain text then follows a space, a start token is added whatever the model's entry says, and
    whatever the model cannot take at once is left out.
    """


class Frame(NamedTuple):
    """The ids that a model is given around the pieces that are read."""

    context: list[int]
    """The ids before them: a start token, or all that precedes a reply."""
    closing: list[int]
    types: list[int] | None = None
    """The token types of the whole input, if it is a pair and the model takes them."""


@dataclass(frozen=True)
class Pieces:
    """The part of a running text that is read."""

    ids: list[int]
    spans: list[Span]
    """Each piece's characters in the whole text."""
    seen: Span
    """The characters that the pieces cover."""
    frame: Frame
    gap: Span = (0, 0)
    """The characters within `seen` that are left out between the two texts of a long pair."""
    left_out: int = 0
    """How many pieces of the text are not read, because the view allows no more."""

    @property
    def parts(self) -> list[Span]:
        (start, end), (cut, resumed) = self.seen, self.gap
        return [(start, cut), (resumed, end)] if resumed > cut else [self.seen]

    def seen_in(self, text: str) -> str:
        """Return the part of `text` that is read."""
        return "\n".join(text[start:end].strip() for start, end in self.parts)
