"""What the readers give: sentences of tagged words, and labelled texts."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from conceptgrid.corpus.content import Content, Whole
from conceptgrid.errors import with_hub_addresses

T = TypeVar("T")

Kind = Literal["words", "texts", "plain"]
KINDS = {"words": "tagged words", "texts": "labelled texts", "plain": "no labels"}
Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
UNLABELLED = "texts with no label"


class Within(NamedTuple):
    """A passage, and the parts of it that hold a record's words."""

    passage: Content
    parts: tuple[tuple[int, int], ...]
    """For each part, the character at which it starts, and its number of words."""


@dataclass(frozen=True, slots=True)
class Sentence:
    """Words with one tag each; None is an unlabelled word.

    Splits, budgets and resampling keep them together. They are a sentence of a tagged corpus, a
    whole text or conversation, or a section of a long document.
    """

    words: tuple[str, ...]
    tags: tuple[str | None, ...]
    text: str | None = field(default=None, compare=False, repr=False)
    """The sentence before it was split into words, where the file has that."""
    source: str | None = field(default=None, compare=False, repr=False)
    """Its source's name, where the task names them."""
    whole: Whole | None = field(default=None, compare=False, repr=False)
    group: str | None = field(default=None, compare=False, repr=False)
    within: Within | None = field(default=None, compare=False, repr=False)
    """Where its words stand in running text. None if they came one by one, as tagged words do."""
    label: str | None = field(default=None, compare=False, repr=False)
    """The label that all its words carry. A reply that only calls a tool has one, but no words."""

    @property
    def content(self) -> Content:
        return self.whole or self.text or " ".join(self.words)


@dataclass(frozen=True, slots=True)
class Text:
    """A whole text and its class."""

    text: str
    label: str
    whole: Whole | None = None
    """The conversation or pair whose words `text` holds."""
    group: str | None = None

    @property
    def content(self) -> Content:
        return self.whole or self.text


@dataclass(frozen=True)
class Splits(Generic[T]):
    """A task's records, and counts of whatever was skipped, by reason."""

    train: list[T]
    validation: list[T]
    test: list[T]
    notes: dict[str, int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    """What the user must be told about the data, in whole sentences that name its files."""
    together: int = 1
    """Parallel sources: each run of this many sentences is one sentence's translations."""

    @cached_property
    def spans(self) -> dict[Any, Any]:
        """Where the words stand, by split and roles. Planning makes many tables of one split."""
        return {}


class Notes(Counter[str]):
    """Counts of what was skipped, by reason, and warnings."""

    @cached_property
    def places(self) -> dict[str, dict[str, None]]:
        """For each problem, the files that have it."""
        return defaultdict(dict)

    def warn(self, place: object, problem: str) -> None:
        self.places[problem][with_hub_addresses(str(place))] = None

    def absorb(self, other: "Notes") -> None:
        self.update(other)
        for problem, places in other.places.items():
            self.places[problem] |= places

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(
            f"{first}{f' and {len(more):,} more' if more else ''}: {problem}"
            for problem, (first, *more) in self.places.items()
        )

    def splits(self, train: list[T], validation: list[T], test: list[T]) -> Splits[T]:
        return Splits(train, validation, test, dict(+self), self.warnings)
