"""Chooses which of a table's named fields hold the text and the labels, and makes its records."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from conceptgrid.corpus import written_lists
from conceptgrid.corpus.datafile import DataFile, Layout, mostly, split_at_spaces
from conceptgrid.corpus.labels import clean_label
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.segmenting import split_words
from conceptgrid.errors import suggest

# Each in order of preference.
TEXT_NAMES = ("text", "sentence", "tweet", "comment_text", "comment", "review", "content", "body")
LABEL_NAMES = ("label", "labels", "class", "target", "category", "sentiment", "toxic", "tag")
WORD_NAMES = ("tokens", "words", "token", "word", "form")
TAG_NAMES = ("tags", "labels", "tag", "label", "upos", "ner_tags", "ner", "pos_tags", "pos", "xpos")
_IDENTIFIER = re.compile(r"|id|idx|index|unnamed: 0|__index_level_0__|.*[_ ]id")

Row = tuple[int, Sequence[Any]]
"""A line or row number, and one value for each field."""


@dataclass(frozen=True)
class Choice:
    """The fields to read, by position."""

    text: int
    labels: int | None
    layout: Layout
    written: tuple[bool, bool] = (False, False)
    """Whether the text's cells, and the labels', spell out a list."""


def column_number(name: str, width: int) -> int | None:
    """The position that "1", "-1", "first" or "last" stands for, if it is one."""
    name = {"first": "1", "last": "-1"}.get(name.strip().lower(), name.strip())
    if not re.fullmatch(r"-?[0-9]{1,6}", name) or not 1 <= abs(number := int(name)) <= width:
        return None
    return number - 1 if number > 0 else width + number


def plain_name(name: str) -> str:
    return " ".join(name.split()).casefold()


def is_wordy(values: Iterable[Any]) -> bool:
    """Whether a column holds texts rather than words or labels."""
    filled = (value for value in values if isinstance(value, str) and value.strip())
    return mostly((" " in value.strip() or len(value) > 30 for value in filled), 0.5)


def choose(file: DataFile, names: list[str], sample: Sequence[Sequence[Any]]) -> Choice:
    """Take the fields that the user names, then those with usual names, then the only that fit."""
    columns = [[row[at] for row in sample if row[at] is not None] for at in range(len(names))]
    lists = [at for at, column in enumerate(columns) if mostly(isinstance(v, list) for v in column)]
    written = [at for at, column in enumerate(columns) if written_lists.are_lists(column)]
    lists += written
    labels = _named(file, names, file.labels, "labels") if file.labels else None
    text = _named(file, names, file.text, "text") if file.text else None
    if text is None:
        text = _text_field(file, names, columns, lists, labels)
    if labels == text:
        raise file.error(None, f"{names[text]!r} cannot be both the text and the labels. Set both.")
    if not file.needs_labels:
        labels = None
    elif labels is None:
        labels = _label_field(file, names, columns, lists, text)
    details = {"fields": ", ".join(name or "(unnamed)" for name in names), "text": names[text]}
    if labels is None:
        return Choice(text, None, Layout("plain", None, details), (text in written, False))
    name = "label" if names[labels].isdecimal() else names[labels].strip()
    tagged = labels in lists or _tags_each_word([(row[text], row[labels]) for row in sample])
    layout = Layout("words" if tagged else "texts", name, details)
    return Choice(text, labels, layout, (text in written, labels in written))


def _tags_each_word(pairs: list[tuple[Any, Any]]) -> bool:
    """Whether the labels are as many words as their texts, however long those are."""
    lengths = [
        (len(split_at_spaces(text)), len(split_at_spaces(labels)))
        for text, labels in pairs
        if isinstance(text, str) and isinstance(labels, str)
    ]
    equal = [words for words, tags in lengths if words == tags]
    return len(equal) >= 0.9 * len(lengths) and max(equal, default=0) > 2


def _named(file: DataFile, names: list[str], wanted: str, key: str) -> int:
    found = [at for at, name in enumerate(names) if name == wanted]
    found = found or [at for at, name in enumerate(names) if plain_name(name) == plain_name(wanted)]
    if len(found) > 1:
        raise file.error(None, f"has {len(found)} columns {wanted!r}. Give `{key}` as a number.")
    position = found[0] if found else column_number(wanted, len(names))
    if position is None:
        hint = suggest(wanted, names)
        if hint.startswith("Did"):
            hint += f" It has: {', '.join(filter(None, names))}."
        raise file.error(None, f"has no column {wanted!r} for `{key}`. {hint}")
    return position


def _usual(file: DataFile, names: list[str], among: list[int], usual: Sequence[str]) -> int | None:
    for name in usual:
        found = [at for at in among if plain_name(names[at]) == name]
        if len(found) > 1:
            raise file.error(None, f"has {len(found)} columns {name!r}. Rename all but one.")
        if found:
            return found[0]
    return None


def _text_field(
    file: DataFile, names: list[str], columns: list[list[Any]], lists: list[int], labels: int | None
) -> int:
    scalars = [at for at in range(len(names)) if at not in lists and at != labels]
    words = _usual(file, names, lists, [*WORD_NAMES, *TEXT_NAMES])
    text = _usual(file, names, scalars, TEXT_NAMES)
    tagged = labels in lists if labels is not None else len(lists) > 1
    if words is not None and (tagged or text is None):
        return words
    if text is not None:
        return text
    wordy = [at for at in scalars if is_wordy(columns[at])] or scalars
    if len(wordy) == 1 and not lists and plain_name(names[wordy[0]]) not in LABEL_NAMES:
        return wordy[0]
    raise file.error(
        None, f"it is unclear which column holds the text. Set `text` to one of: {_list(names)}."
    )


def _label_field(
    file: DataFile, names: list[str], columns: list[list[Any]], lists: list[int], text: int
) -> int | None:
    others = [
        at for at, name in enumerate(names) if at != text and not _is_identifier(name, columns[at])
    ]
    tags = [at for at in others if at in lists and text in lists]
    usual = _usual(file, names, tags or others, TAG_NAMES if tags else LABEL_NAMES)
    others = tags or [at for at in others if columns[at]]
    if usual is not None or not others:
        return usual
    if len(others) == 1 and (tags or len(set(map(str, columns[others[0]]))) <= 50):
        return others[0]
    raise file.error(
        None,
        "it is unclear which column holds the labels. Set `labels` to one of: "
        f"{_list(names[at] for at in others)}. If none does, give every text one `label`.",
    )


def _is_identifier(name: str, column: list[Any]) -> bool:
    """By its name or, in a table with no header, by a new number in every row."""
    numbers = {value for value in column if isinstance(value, str) and value.isdecimal()}
    counts = name.isdecimal() and len(numbers) == len(column) > 10
    return counts or _IDENTIFIER.fullmatch(plain_name(name)) is not None


def _list(names: Iterable[str]) -> str:
    return ", ".join(name for name in names if name)


def records(
    file: DataFile, choice: Choice, rows: Iterable[Row], unit: str = "line"
) -> Iterator[Sentence | Text]:
    for number, row in rows:
        try:
            labels = None if choice.labels is None else row[choice.labels]
            record = _record(file, choice, number, row[choice.text], labels)
        except _FieldError as problem:
            raise file.error(number, str(problem), unit) from None
        if record:
            yield record


class _FieldError(Exception):
    pass


def _spell(value: Any) -> str:
    if isinstance(value, str):
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise _FieldError("holds half of a surrogate pair, which is no character. Remove it.")
        return value
    if isinstance(value, list | dict | bytes):
        raise _FieldError(
            f"has a {type(value).__name__} where one text, word or label is due. Check `text` and "
            "`labels`."
        )
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _written_list(cell: Any) -> list[str | None]:
    try:
        return written_lists.parse(cell) if _spell(cell).strip() else []
    except ValueError:
        raise _FieldError(
            f"{str(cell)[:40]!r} is not a whole list like those above it. Export the data again, "
            "as JSON Lines or Parquet."
        ) from None


def _record(
    file: DataFile, choice: Choice, number: int, text: Any, labels: Any
) -> Sentence | Text | None:
    kind = choice.layout.kind
    text = _written_list(text) if choice.written[0] else text
    labels = _written_list(labels) if choice.written[1] else labels
    if isinstance(text, list):
        words = [_spell(word) for word in text]
        if not all(words):
            raise _FieldError(f"word {words.index('') + 1} is empty or null. Write it as a string.")
        text = " ".join(words)
    else:
        text, words = _spell(text).strip(), None
    if not (words or text or (kind == "words" and labels)):
        file.notes["empty sentences" if kind == "words" else "empty texts"] += 1
        return None
    if kind == "texts":
        if text.strip() and (label := clean_label(_spell(labels))):
            return Text(text, label)
        file.notes["texts with no label" if text.strip() else "empty texts"] += 1
        return None
    if kind == "plain":
        words = words or split_words(text)
        return file.sentence(number, words, ("",) * len(words), text)
    hint = "" if words else " Several labels for a whole text are not read."
    words = words or split_at_spaces(text)
    labels = split_at_spaces(labels) if isinstance(labels, str) else labels
    if not isinstance(labels, list) or len(labels) != len(words):
        count = len(labels) if isinstance(labels, list) else "no list of"
        raise _FieldError(
            f"{len(words)} words, but {count} tags. Give each word one tag, or null.{hint}"
        )
    return file.sentence(number, words, [_spell(tag) for tag in labels])
