"""One entry of `tasks`: where its data lies, how it is read and how it is split."""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from conceptgrid.corpus.files.blocks import Block
from conceptgrid.corpus.files.pinned import PinnedFile
from conceptgrid.corpus.formats import FORMATS
from conceptgrid.corpus.labels import clean_label
from conceptgrid.corpus.records import Kind
from conceptgrid.engine.section import Many, Section
from conceptgrid.errors import suggest


def _spelled(given: Any) -> Any:
    """Spell a name that YAML has read as another type, such as a bare 1 or true."""
    if isinstance(given, bool):
        return str(given).lower()
    return str(given) if isinstance(given, int | float | PurePath) else given


Name = Annotated[str, BeforeValidator(_spelled), Field(pattern=r"\S")]


class Files(Section):
    """Data that comes already split."""

    train: Many[Name] | None = None
    """The files to learn from."""
    validation: Many[Name] | None = None
    """The files to choose settings on; also spelled `dev`."""
    test: Many[Name] | None = None
    """The files to report on."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, dict) and "dev" in given:
            if "validation" in given:
                raise ValueError("'dev' and 'validation' are one split. Keep one of them.")
            return {"validation" if key == "dev" else key: value for key, value in given.items()}
        return given

    @model_validator(mode="after")
    def _check_train(self) -> Self:
        if not self.train and (self.validation or not self.test):
            raise ValueError("'train' is missing. Give it, or give 'test' alone.")
        return self


class Roles(Section):
    """The columns that make a conversation."""

    system: Name | None = None
    """The system prompt. An empty cell gives none."""
    user: Name
    """The user's turn."""
    assistant: Name | None = None
    """The reply, which probes read. Without it, they read the prompt."""


class ListedFile(NamedTuple):
    """A file that planning has found for a source. Its fields are those of a `Part`."""

    split: str
    path: Path
    pinned: PinnedFile | None = None
    in_class: bool = False
    blocks: tuple[Block, ...] | None = None


class Source(Section):
    """Data files and how to read them."""

    data: Many[Name] | Files | None = None
    """A named data set, a file, a glob, a folder, an hf://datasets/ address, a list of them, or
    {train, validation, test}."""
    labels: Name | None = None
    """The column, field or CoNLL-U feature that holds the labels: a name, or a number from 1."""
    text: Name | tuple[Name, Name] | Roles | None = None
    """The column or field with the text, the words or the messages: a name, or a number from 1.
    Two make a pair, and {system, user, assistant} a conversation."""
    templated: bool | None = None
    """Whether the texts were saved with a chat template applied, so that its markers are special
    tokens. By default they are if the model's own template wrote the text."""
    group: Name | None = None
    """A column or field. Rows that have the same value there stay in one split."""
    format: str | None = None
    """The files' format, where it should not be recognised from their content."""
    encoding: str | None = None
    """The files' encoding, where it is not UTF-8, UTF-16 or Windows-1252."""
    label_map: dict[Name, Name | None] | None = None
    """A new name for each label; null leaves its texts out, or its words unlabelled."""
    label: Name | None = None
    """One label for every text, whatever the files say."""
    keep: Literal["all", "with-keyword", "without-keyword"] = "all"
    """Which texts of a keyword task to take."""
    _listed: tuple[ListedFile, ...] | None = PrivateAttr(None)
    _has_metadata: bool = PrivateAttr(False)

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"data": given} if isinstance(given, str | list | PurePath) else given

    @property
    def listed(self) -> tuple[ListedFile, ...] | None:
        """The files that stand in place of `data`, if planning has chosen them."""
        return self._listed

    @property
    def has_metadata(self) -> bool:
        """Whether columns that are not clearly labels are passed over, as in a web corpus."""
        return self._has_metadata

    def with_metadata(self) -> Self:
        source = self.model_copy()
        source._has_metadata = True
        return source

    @property
    def entries(self) -> list[str]:
        """All that `data` lists, whatever the split."""
        groups = dict(self.data).values() if isinstance(self.data, Files) else [self.data]
        return [entry for group in groups for entry in group or ()]

    @property
    def hub_entries(self) -> list[str]:
        """Those of its entries that are addresses on the Hugging Face hub."""
        return [entry for entry in self.entries if entry.startswith("hf://")]

    @field_validator("data", mode="wrap")
    @classmethod
    def _read_data(cls, given: Any, handler: Any) -> Any:
        # Left to the union, one mistake in a mapping is reported once for each alternative.
        return Files.model_validate(given) if isinstance(given, dict) else handler(given)

    @field_validator("text", mode="wrap")
    @classmethod
    def _read_text(cls, given: Any, handler: Any) -> Any:
        if isinstance(given, dict):
            return Roles.model_validate(given)
        try:
            return handler(given)
        except ValueError:
            raise ValueError(
                "give one column, a pair such as [premise, hypothesis], or a conversation such as "
                "{user: prompt, assistant: reply}."
            ) from None

    @field_validator("format")
    @classmethod
    def _check_format(cls, name: str) -> str:
        if name not in FORMATS:
            raise ValueError(f"unknown format {name!r}. {suggest(name, FORMATS)}")
        return name

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError(f"unknown encoding {name!r}. Use a name such as cp1251.") from None
        return name

    @field_validator("label_map")
    @classmethod
    def _clean_map(cls, given: dict[str, str | None]) -> dict[str, str | None]:
        cleaned: dict[str, str | None] = {}
        for old, new in given.items():
            name = new and clean_label(new)
            if cleaned.setdefault(clean_label(old), name) != name:
                raise ValueError(f"the label {clean_label(old)!r} is listed twice. Keep one.")
        return cleaned


class NamedSource(Source):
    """One of a task's sources."""

    name: Name | None = None
    """What `sources.tsv` calls it, such as its language. Name all the sources or none."""


class Task(Source):
    """A corpus with word tags, labelled texts, or plain text."""

    sources: Many[NamedSource] | None = None
    """Several sources in place of `data`. Each inherits the reading keys that it does not set."""
    contains: Many[Name] | None = None
    """Keywords. A text with any is labelled with the first, as "cat"; the others as "no cat"."""
    one_of: (
        Annotated[int, Field(ge=2)] | Annotated[tuple[Name, ...], Field(min_length=2)] | None
    ) = None
    """Words, or a number of most common words. A text with exactly one is labelled with it."""
    min_words: int = Field(1, ge=1)
    """Leave out texts with fewer words."""
    balance: bool = False
    """In each split, keep as many texts of every class as the smallest class has."""
    max_texts: int | None = Field(None, ge=1)
    """At most this many texts over all splits, in a seeded sample that keeps the proportions."""
    split: Literal["all", "test"] | tuple[float, float, float] = (0.8, 0.1, 0.1)
    """Shares of train, validation and test; `all` to train on everything; `test` to only test."""
    near_copies: Literal["together", "ignore"] = "together"
    """`together` keeps near copies, and replies to one prompt, in one split."""
    parallel: bool | None = None
    """Whether named sources are translations, line by line. Default: if they are equally long."""
    align_with: Annotated[
        tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
    ] = ()
    """More label sets to align the task's concepts against."""
    obtain: Name | None = None
    """What the files are and where to get them. A dry run then does without them."""
    _files: dict[int, tuple[ListedFile, ...]] | None = PrivateAttr(None)
    _expected: Kind | None = PrivateAttr(None)

    @classmethod
    def expand(cls, given: Any) -> Any:
        given = super().expand(given)
        if not (isinstance(given, dict) and "keep" in given):
            return given
        if not isinstance(given.get("sources"), list | tuple):
            return given
        # Handed down here, as a source's own `keep: all` later looks like no setting.
        own = {key: value for key, value in given.items() if key != "keep"}
        sources = map(Source.expand, given["sources"])
        kept = [{"keep": given["keep"]} | s if isinstance(s, dict) else s for s in sources]
        return own | {"sources": kept}

    @field_validator("split", mode="wrap")
    @classmethod
    def _check_split(cls, given: Any, handler: Any) -> Any:
        try:
            split = handler(given)
        except ValueError:
            split = ()
        if isinstance(split, str):
            return split
        whole = 100 if sum(split) > 2 else 1
        if not (math.isclose(sum(split), whole) and split[0] > 0 and min(split) >= 0):
            raise ValueError("give all, test, or three shares that sum to 1, as [0.8, 0.1, 0.1].")
        return tuple(share / whole for share in split)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.data is None) == (self.sources is None):
            raise ValueError("give either 'data' or 'sources'.")
        if self.contains and self.one_of:
            raise ValueError("'contains' and 'one_of' each label the texts. Keep one of them.")
        if any(names := [source.name for source in self.sources or ()]) and not all(names):
            raise ValueError("some sources have a 'name' and some have none. Name them all.")
        for source in self.all_sources:
            if source.data is None:
                raise ValueError("every source needs 'data'.")
            if source.keep != "all" and not self.contains:
                raise ValueError(f"'keep: {source.keep}' needs the keywords in 'contains'.")
            if source.labels and (source.label or self.contains or self.one_of):
                raise ValueError(
                    "'labels' is not read when 'label', 'contains' or 'one_of' labels the texts. "
                    "Keep one of them."
                )
        return self

    @property
    def source_names(self) -> list[str]:
        """For each source, if they have at least two names. Several may share one."""
        names = [source.name for source in self.sources or () if source.name]
        return names if len(set(names)) > 1 else []

    @property
    def all_sources(self) -> list[Source]:
        """The task's sources, each completed with the task's own reading keys."""
        shared = Source.model_construct(**{key: getattr(self, key) for key in Source.model_fields})
        shared._has_metadata = self._has_metadata
        own = [shared.model_copy(update=dict(_departures(x))) for x in self.sources or ()]
        if self._files is not None:
            for number, source in enumerate(own or [shared]):
                source._listed = self._files.get(number, ())
        return own or [shared]

    def with_files(self, files: Mapping[int, Sequence[ListedFile]]) -> Self:
        """Return the same task with only these files, by the numbers of their sources."""
        task = self.model_copy()
        task._files = {number: tuple(own) for number, own in files.items()}
        return task

    @property
    def expected_kind(self) -> Kind | None:
        """What planning takes it to hold, while its files are not at hand."""
        return self._expected

    def expecting(self, kind: Kind) -> Self:
        task = self.model_copy()
        task._expected = kind
        return task


class Relabelled(Task):
    """A task read with another column of labels, in the splits that its own labels decide."""

    original: Task

    @classmethod
    def of(cls, task: Task, labels: str) -> Self:
        update: dict[str, Any] = {"labels": labels, "label_map": None}
        sources = task.sources and tuple(x.model_copy(update=update) for x in task.sources)
        update |= {"sources": sources, "original": task}
        relabelled = cls.model_construct(**dict(task) | update)
        return relabelled if task._files is None else relabelled.with_files(task._files)


def _departures(source: Source) -> list[tuple[str, Any]]:
    own = ((key, getattr(source, key)) for key in Source.model_fields)
    return [(key, value) for key, value in own if value != Source.model_fields[key].default]
