"""Makes records of a table's rows, once its fields are chosen."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from conceptgrid.corpus.content import Conversation, Marked, Pair, marked
from conceptgrid.corpus.files.datafile import DataFile, split_at_spaces
from conceptgrid.corpus.labels import clean_label
from conceptgrid.corpus.quoting import quoted
from conceptgrid.corpus.records import UNLABELLED, Sentence, Text
from conceptgrid.corpus.tables import messages, written_lists
from conceptgrid.corpus.tables.fields import NOT_READ, Choice

Row = tuple[int, Any, Any, dict[str, Any]]
"""A line or row number, its text or words, its labels, and its cells of `Choice.more`."""


def records(
    file: DataFile, choice: Choice, rows: Iterable[Row], unit: str = "line"
) -> Iterator[Sentence | Text]:
    for number, text, labels, more in rows:
        try:
            if file.roles or "messages" in more:
                record = _whole_record(file, choice, number, _whole(file, more), labels)
            else:
                record = _record(file, choice, number, text, labels)
                if record and isinstance(text, str) and choice.layout.kind != "words":
                    record = _with_its_ending(file, record, text)
            if record and file.group:
                record = replace(record, group=group_of(file, more["group"]))
        except (_FieldError, messages.MessageError) as problem:
            raise file.error(number, str(problem), unit) from None
        if record:
            yield record


class _FieldError(Exception):
    pass


def _with_its_ending(file: DataFile, record: Sentence | Text, cell: str) -> Sentence | Text:
    """Keep the white space at the end of a templated text, since it is the template's."""
    if isinstance(marked(cell), Marked) and (whole := file.as_templated(cell.lstrip())):
        return replace(record, text=whole.text, whole=whole)
    return record


def group_of(file: DataFile, cell: Any) -> str | None:
    if isinstance(cell, list | dict | bytes):
        raise _FieldError(f"has a {type(cell).__name__} for `group`. Name a column of ids.")
    if not (group := clean_label(_spell(cell))):
        file.warn(f"rows with no {file.group!r} are each a group of their own. Fill it in.")
    return group or None


def _whole(file: DataFile, cells: dict[str, Any]) -> Conversation | Pair | None:
    """Make a row's conversation or pair. There is none if a part that is needed is empty."""
    if file.roles:
        parts = {role: _spell(cells[role]).strip() for role in file.roles}
        if not all(text or role == "system" for role, text in parts.items()):
            return None
        turns = [(role, text) for role, text in parts.items() if text]
        return Pair(**parts) if "first" in parts else Conversation.of(*turns)
    found = messages.conversation(cells)
    _spell("".join([found.options, *(turn.content + turn.fields for turn in found.turns)]))
    last = found.turns[-1].message() if found.turns else {"content": ""}
    return found if last["content"].strip() or messages.calls_tool(last) else None


def _whole_record(
    file: DataFile, choice: Choice, number: int, whole: Conversation | Pair | None, labels: Any
) -> Sentence | Text | None:
    if whole is None:
        file.notes["empty texts"] += 1
        return None
    if choice.layout.kind == "texts":
        label = _label(file, _written_list(labels) if choice.written[1] else labels)
        return Text(whole.text, label, whole) if label else None
    if not (read := whole.text[whole.start :]):  # The reply only calls a tool.
        return Sentence((), (), whole.text, whole=whole)
    record = _record(file, replace(choice, written=(False, False)), number, read, None)
    return replace(record, text=whole.text, whole=whole) if record else None


def _label(file: DataFile, cell: Any) -> str | None:
    # Labelling tools write a list, with an entry for each choice or each annotator.
    given = cell if isinstance(cell, list) else [cell]
    found = {clean_label(_spell(label)) for label in given} - {""}
    if len(found) > 1:
        raise _FieldError(
            f"has {len(found)} labels. Several labels for a whole text are not read: keep one, "
            "or give each word one tag."
        )
    if not found:
        file.notes[UNLABELLED] += 1
    return found.pop() if found else None


def _spell(value: Any) -> str:
    if isinstance(value, str):
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise _FieldError("holds half of a surrogate pair, which is no character. Remove it.")
        return str(value)  # A number from JSON is of a class of its own.
    if isinstance(value, list | dict | bytes):
        raise _FieldError(
            f"has a {type(value).__name__} where one text, word or label is due. Check `text` and "
            f"`labels`. {NOT_READ}"
        )
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _written_list(cell: Any) -> list[str | None]:
    try:
        return written_lists.parse(cell) if _spell(cell).strip() else []
    except ValueError:
        raise _FieldError(
            f"{quoted(str(cell))} is not a whole list like those above it. Export the data again, "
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
        if not text.strip():
            file.notes["empty texts"] += 1
            return None
        return Text(text, label) if (label := _label(file, labels)) else None
    if kind == "plain":
        if words:
            return file.sentence(number, words, ("",) * len(words), text)
        return file.running_text(number, text)
    words = words or split_at_spaces(text)
    labels = split_at_spaces(labels) if isinstance(labels, str) else labels
    if not isinstance(labels, list) or len(labels) != len(words):
        count = len(labels) if isinstance(labels, list) else "no list of"
        raise _FieldError(f"{len(words)} words, but {count} tags. Give each word one tag, or null.")
    return file.sentence(number, words, [_spell(tag) for tag in labels])
