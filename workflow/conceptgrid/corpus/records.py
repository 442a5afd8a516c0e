"""What the readers give: sentences of tagged words, and labelled texts."""

from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

T = TypeVar("T")

Kind = Literal["words", "texts", "plain"]
Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")


@dataclass(frozen=True, slots=True)
class Sentence:
    """Words with one tag each; None is an unlabelled word."""

    words: tuple[str, ...]
    tags: tuple[str | None, ...]
    text: str | None = field(default=None, compare=False, repr=False)
    """The sentence before it was split into words, where the file has that."""


@dataclass(frozen=True, slots=True)
class Text:
    """A whole text and its class."""

    text: str
    label: str


@dataclass(frozen=True)
class Splits(Generic[T]):
    """A task's records, and counts of whatever was skipped, by reason."""

    train: list[T]
    validation: list[T]
    test: list[T]
    notes: dict[str, int] = field(default_factory=dict)
