"""A table's named fields: their usual names, and how a key names one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from conceptgrid.corpus.files.datafile import DataFile, Layout, mostly
from conceptgrid.corpus.labels import number_in
from conceptgrid.corpus.quoting import offered

# Each in order of preference.
TEXT_NAMES = ("text", "sentence", "tweet", "comment_text", "comment", "review", "content", "body")
LABEL_NAMES = ("label", "labels", "class", "target", "category", "sentiment", "toxic", "tag")
WORD_NAMES = ("tokens", "words", "token", "word", "form")
CHAT_NAMES = ("messages", "conversation", "conversations")
TAG_NAMES = ("tags", "labels", "tag", "label", "upos", "ner_tags", "ner", "pos_tags", "pos", "xpos")
VAGUE_LABEL_NAMES = ("target", "category", "tag")
"""These often say what a text is about, while another column holds its label."""

IDENTIFIER = re.compile(r"|id|idx|index|unnamed: 0(\.\d+)*|__index_level_0__|.*[_ ]id")
LIKE_LABELS = re.compile(
    r"(.*[_ ])?(label|class|category|sentiment|polarity|stance|emotion|mood|intent|topic|verdict"
    r"|rating|stars|score)(s|[_ ].*)?|y|gold|is[_ ].*"
)
ABOUT_THE_ROW = re.compile(
    r"(.*[_ ])?(split|set|subset|partition|fold|batch|source|file(name)?|path|url|date|time(stamp)?"
    r"|year|author|user(name)?|annotator|worker|group|weight|length|count|notes?|pred(iction|icted)?)"
    r"|pred(icted)?[_ ].*|is[_ ](train|valid|test)"
)
ABOUT_THE_TEXT = re.compile(
    r"(.*[_ ])?(date|time(stamp)?|created([_ ]at)?|author|location|rationale|explanation)"
    r"|((annotator|review)s?[_ ])?notes?|(user|screen|product)[_ ]?name|product"
    r"|(clean(ed)?|(pre)?processed)[_ ]text|text[_ ]clean(ed)?"
)
"""Columns of several words that describe or repeat the text, and are no part of it."""
NOT_READ = "Spans and other objects are not read."


@dataclass(frozen=True)
class Choice:
    """The fields to read, by position."""

    text: int
    labels: int | None
    layout: Layout
    written: tuple[bool, bool] = (False, False)
    """Whether the text's cells, and the labels', spell out a list."""
    more: dict[str, int] = field(default_factory=dict)
    """The file's `roles`; `group`; and `messages`, with the fields that go with them."""


def column_number(name: str, width: int) -> int | None:
    """Return the position that "1", "-1", "first" or "last" stands for, if it is one."""
    name = {"first": "1", "last": "-1"}.get(name.strip().lower(), name.strip())
    if not re.fullmatch(r"-?[0-9]{1,6}", name) or not 1 <= abs(number := int(name)) <= width:
        return None
    return number - 1 if number > 0 else width + number


def plain_name(name: str) -> str:
    return " ".join(name.split()).casefold()


def is_wordy(values: Iterable[Any]) -> bool:
    """Say whether a column holds texts rather than words or labels."""
    filled = (value for value in values if isinstance(value, str) and value.strip())
    return mostly((" " in value.strip() or len(value) > 30 for value in filled), 0.5)


def steps(column: Sequence[str]) -> list[int]:
    """Return how a column of numbers changes from row to row. Empty for any other column."""
    numbers = [number for cell in column if (number := number_in(cell)) is not None]
    return [b - a for a, b in pairwise(numbers)] if len(numbers) >= 0.9 * len(column) else []


def named(file: DataFile, names: list[str], wanted: str, key: str) -> int:
    found = [at for at, name in enumerate(names) if name == wanted]
    found = found or [at for at, name in enumerate(names) if plain_name(name) == plain_name(wanted)]
    if len(found) > 1:
        raise file.error(None, f"has {len(found)} columns {wanted!r}. Give `{key}` as a number.")
    position = found[0] if found else column_number(wanted, len(names))
    if position is None:
        raise file.error(None, f"has no column {wanted!r} for `{key}`. {offered(wanted, names)}")
    return position


def holds_objects(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)
