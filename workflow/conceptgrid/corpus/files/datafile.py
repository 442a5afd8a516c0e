"""A file that is being read, and what a reader of one format has to provide."""

import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from conceptgrid.corpus.content import Marked, Templated, marked
from conceptgrid.corpus.files import textfile
from conceptgrid.corpus.files.blocks import Cutting, Stretch
from conceptgrid.corpus.labels import clean_tag
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.corpus.records import Kind, Notes, Sentence, Text, Within
from conceptgrid.errors import InputError

MAX_SENTENCE_WORDS = 10_000
MAX_TEXT_WORDS = 1_000_000
SAMPLE_ROWS = 500
# Where each row is a book, the sample has fewer.
SAMPLE_BYTES = 4_000_000
_SAMPLE_LINES = 2_000

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class DataFile:
    """A path, the user's settings for it, and a tally of what the reader skips."""

    path: Path
    labels: str | None = None
    text: str | None = None
    encoding: str | None = None
    needs_labels: bool = True
    """False where the labels come from elsewhere, so that no column of them has to be found."""
    notes: Notes = field(default_factory=Notes)
    roles: dict[str, str] = field(default_factory=dict)
    """The columns of a conversation's turns, or a pair's first and second. `text` is the last."""
    group: str | None = None
    templated: bool | None = None
    has_metadata: bool = False
    """Whether columns that are not clearly labels are passed over, and not asked about."""
    streamed: bool = False
    """Whether only blocks of it are read, so that finding its layout must not read it all."""
    stretch: Stretch | None = None
    """The block that `lines` gives in place of the whole file. The `head` is still the file's."""

    @cached_property
    def found(self) -> dict[Any, Any]:
        """The results of functions that are called `once`."""
        return {}

    def at(self, stretch: Stretch | None) -> Self:
        """Return one block of the file. It shares the notes, and all that was found so far."""
        self.found  # noqa: B018
        block = copy.copy(self)
        object.__setattr__(block, "stretch", stretch)
        return block

    @property
    def at_start(self) -> bool:
        return self.stretch is None or self.stretch.line == 1

    @property
    def at_end(self) -> bool:
        return self.stretch is None or self.stretch.is_last

    @cached_property
    def head_encoding(self) -> str:
        return textfile.head_encoding(self.path, self.encoding)

    @cached_property
    def magic(self) -> bytes:
        return textfile.head_bytes(self.path)[:8]

    @cached_property
    def head(self) -> list[str]:
        """The first lines, blank ones included."""
        return textfile.decode_head(self.path, self.head_encoding)[:_SAMPLE_LINES]

    @cached_property
    def sample(self) -> list[str]:
        """The first lines that are not blank."""
        return [line for line in self.head if line.strip()]

    @cached_property
    def has_blocks(self) -> bool:
        """Whether blank lines stand between the first lines."""
        return "" in map(str.strip, "\n".join(self.head).strip().split("\n"))

    @property
    def suffix(self) -> str:
        name = Path(self.path.name.lower())
        return (Path(name.stem) if name.suffix in textfile.PACKED_SUFFIXES else name).suffix

    def lines(self) -> Iterator[tuple[int, str]]:
        if (own := self.stretch) is None:
            return textfile.read_lines(self.path, self.encoding, self.warn)
        found, named = own.file.encoding, self.encoding
        return textfile.stretch_lines(self.path, own.text, own.line, found, named, self._warn_first)

    def _warn_first(self, problem: str) -> None:
        """Warn only for the first of the file's blocks, as each would quote another word."""
        self.warn(self.found.setdefault("encoding warning", problem))

    def unchecked_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the whole file's lines, whatever its size, to find out how it is read."""
        return textfile.unchecked_lines(self.path, self.head_encoding)

    def as_templated(self, text: str) -> Templated | Marked | None:
        """Return the text as one that a chat template has written, if it is or may be one."""
        if self.templated is not None:
            return Templated(text) if self.templated else None
        return found if isinstance(found := marked(text), Marked) else None

    def error(self, line: int | None, problem: str, unit: str = "line") -> InputError:
        return InputError(f"{self.path}{f', {unit} {line}' if line else ''}: {problem}")

    def warn(self, problem: str) -> None:
        self.notes.warn(self.path, problem)

    def check_length(self, line: int, words: int) -> None:
        if words > MAX_SENTENCE_WORDS:
            raise self.error(
                line,
                f"a sentence is longer than the limit of {MAX_SENTENCE_WORDS:,} words. "
                "Check that the sentences are separated.",
            )

    def sentence(
        self, line: int, words: Sequence[str], tags: Iterable[str], text: str | None = None
    ) -> Sentence:
        """Make a sentence, if it is within the limit.

        Equal words share one string, which saves most memory.
        """
        self.check_length(line, len(words))
        return Sentence(tuple(map(sys.intern, words)), tuple(map(clean_tag, tags)), text)

    def running_text(self, line: int, text: str) -> Sentence:
        """Make a record of an unlabelled text, which the model will read whole."""
        if text.count(" ") > MAX_TEXT_WORDS or len(words := split_words(text)) > MAX_TEXT_WORDS:
            raise self.error(
                line, f"a text is longer than the limit of {MAX_TEXT_WORDS:,} words. Split it."
            )
        within = Within(text, ((0, len(words)),))
        return Sentence(tuple(map(sys.intern, words)), (None,) * len(words), text, within=within)


@dataclass(frozen=True)
class Layout:
    """What a reader makes of a file's first lines."""

    kind: Kind
    labels: str | None = None
    """The name of the label set that is read."""
    details: dict[str, str] = field(default_factory=dict)
    """What `conceptgrid inspect` adds about it."""


@dataclass(frozen=True)
class Format:
    """A reader."""

    title: str
    recognises: Callable[[DataFile], bool]
    """True if most of the sample fits. A damaged line is then reported, not read as prose."""
    layout: Callable[[DataFile], Layout]
    read: Callable[[DataFile], Iterator[Sentence | Text]]
    suffixes: tuple[str, ...] = ()
    """File endings that choose this reader where no content is recognised."""
    is_text: bool = True
    is_table: bool = False
    """Whether it has named columns, and so can give pairs, conversations and groups."""
    cutting: Callable[[DataFile], Cutting | None] = lambda file: None
    """Where the file can be cut into blocks, each of which `read` can then be given alone."""
    rows: Callable[[DataFile, Sequence[range] | None], Iterator[dict[str, Any]]] | None = None
    """For a file that is cut between rows and not bytes: those in some ranges, or all."""


def once(
    find: Callable[Concatenate[DataFile, P], T],
) -> Callable[Concatenate[DataFile, P], T]:
    """Keep what a function finds in a file's first lines, for its layout and all its blocks."""

    @wraps(find)
    def found(file: DataFile, /, *more: P.args, **named: P.kwargs) -> T:
        if (key := (find, *more, *named.items())) not in file.found:
            file.found[key] = find(file, *more, **named)
        return file.found[key]

    return found


def mostly(checks: Iterable[object], share: float = 0.6) -> bool:
    """Say whether at least `share` of the checks hold; false where there are none."""
    results = [bool(check) for check in checks]
    return bool(results) and sum(results) >= share * len(results)


def split_at_spaces(line: str) -> list[str]:
    """Split at spaces.

    Unlike `str.split`, this leaves no-break and other unusual spaces inside their words.
    """
    return [word for word in line.replace("\t", " ").split(" ") if word]
