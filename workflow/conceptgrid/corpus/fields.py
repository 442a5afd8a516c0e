"""Chooses which of a table's named fields hold the text and the labels, and makes its records."""

import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from conceptgrid.corpus import messages, written_lists
from conceptgrid.corpus.content import Conversation, Pair
from conceptgrid.corpus.datafile import DataFile, Layout, mostly, split_at_spaces
from conceptgrid.corpus.labels import clean_label, number_in
from conceptgrid.corpus.records import UNLABELLED, Sentence, Text
from conceptgrid.corpus.segmenting import split_words
from conceptgrid.errors import InputError, suggest

# Each in order of preference.
TEXT_NAMES = ("text", "sentence", "tweet", "comment_text", "comment", "review", "content", "body")
LABEL_NAMES = ("label", "labels", "class", "target", "category", "sentiment", "toxic", "tag")
WORD_NAMES = ("tokens", "words", "token", "word", "form")
CHAT_NAMES = ("messages", "conversation", "conversations")
TAG_NAMES = ("tags", "labels", "tag", "label", "upos", "ner_tags", "ner", "pos_tags", "pos", "xpos")
# Where Label Studio, Argilla and Prodigy put them.
_EXPORTED_TEXTS = ("data.text", "fields.text")
_CHOSEN = ("annotations.result.value.choices", "responses.label.value", "label.responses", "accept")
_IDENTIFIER = re.compile(r"|id|idx|index|unnamed: 0(\.\d+)*|__index_level_0__|.*[_ ]id")
_NOT_READ = "Spans and other objects are not read."

Row = tuple[int, Any, Any, dict[str, Any]]
"""A line or row number, its text or words, its labels, and its cells of `Choice.more`."""


@dataclass(frozen=True)
class Choice:
    """The fields to read, by position."""

    text: int
    labels: int | None
    layout: Layout
    written: tuple[bool, bool] = (False, False)
    """Whether the text's cells, and the labels', spell out a list."""
    more: dict[str, int] = field(default_factory=dict)
    """The file's `roles`; and `messages` and `group`, where it has them."""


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


def steps(column: Sequence[str]) -> list[int]:
    """How a column of numbers changes from row to row. Empty for any other column."""
    numbers = [number for cell in column if (number := number_in(cell)) is not None]
    return [b - a for a, b in pairwise(numbers)] if len(numbers) >= 0.9 * len(column) else []


def choose(
    file: DataFile,
    names: list[str],
    sample: Sequence[Sequence[Any]],
    aside: Container[int] = (),
    text: int | None = None,
) -> Choice:
    """Take the fields that the user names, then those with usual names, then the only that fit.

    A field that is `aside` is never taken just for being the only one.
    """
    columns = [[row[at] for row in sample if row[at] is not None] for at in range(len(names))]
    written = [at for at, column in enumerate(columns) if written_lists.are_lists(column)]
    lists = [at for at, column in enumerate(columns) if mostly(isinstance(v, list) for v in column)]
    chats = [at for at, cells in enumerate(columns) if mostly(map(messages.is_conversation, cells))]
    more = {role: named(file, names, name, "text") for role, name in file.roles.items()}
    if len(set(more.values())) < len(more):
        raise file.error(None, "`text` names one column twice. Give each part its own.")
    if file.group:
        more["group"] = named(file, names, file.group, "group")
    table = _Table(file, names, columns, lists + written, aside, chats, more)
    labels = named(file, names, file.labels, "labels") if file.labels else None
    if text is None:
        text = named(file, names, file.text, "text") if file.text else table.text(labels)
    if text in chats and not file.roles:
        more["messages"] = text
    parts = {role: at for role, at in more.items() if role != "group"}
    if labels is not None and labels in (text, *parts.values()):
        raise file.error(
            None, f"{names[labels]!r} cannot be both the text and the labels. Set both."
        )
    if not file.needs_labels:
        labels = None
    elif labels is None:
        labels = table.labels(text)
    table.warn_of_unread(text, labels)
    details = {"fields": ", ".join(name or "(unnamed)" for name in names), "text": names[text]}
    if parts:
        details["text"] = ", ".join(f"{names[at]} ({role})" for role, at in parts.items())
    if file.group:
        details["group"] = names[more["group"]]
    if labels is None:
        return Choice(text, None, Layout("plain", None, details), (text in written, False), more)
    pairs = [(row[text], row[labels]) for row in sample if row[text] and row[labels]]
    if labels in written:
        pairs = [(words, written_lists.parse(tags)) for words, tags in pairs]
    tagged = (labels in table.lists and text in table.lists) or _tags_each_word(pairs)
    name = "label" if names[labels].isdecimal() else names[labels].strip()
    layout = Layout("words" if tagged and not parts else "texts", name, details)
    return Choice(text, labels, layout, (text in written, labels in written), more)


def _tags_each_word(pairs: list[tuple[Any, Any]]) -> bool:
    """Whether the labels are as many words as their texts, however long those are."""
    lengths = [
        (len(split_at_spaces(text)), len(split_at_spaces(tags) if isinstance(tags, str) else tags))
        for text, tags in pairs
        if isinstance(text, str) and isinstance(tags, str | list) and tags
    ]
    equal = [words for words, tags in lengths if words == tags]
    share, longest = (0.5, 1) if any(isinstance(tags, list) for _, tags in pairs) else (0.9, 2)
    return len(equal) >= share * len(lengths) and max(equal, default=0) > longest


def named(file: DataFile, names: list[str], wanted: str, key: str) -> int:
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


@dataclass(frozen=True)
class _Table:
    """A sample's columns, without their empty cells."""

    file: DataFile
    names: list[str]
    columns: list[list[Any]]
    lists: list[int]
    aside: Container[int]
    chats: list[int]
    more: dict[str, int]

    def text(self, labels: int | None) -> int:
        scalars = [at for at in range(len(self.names)) if at not in self.lists and at != labels]
        lists = [at for at in self.lists if at not in self.aside]
        words = self._usual(self._readable(lists), WORD_NAMES + TEXT_NAMES)
        text = self._usual(scalars, TEXT_NAMES + _EXPORTED_TEXTS)
        tagged = labels in lists if labels is not None else len(lists) > 1
        if words is not None and (tagged or text is None):
            return words
        if text is not None:
            return text
        if (chat := self._usual(self.chats, CHAT_NAMES)) is not None:
            return chat
        scalars = [at for at in scalars if at not in self.aside]
        wordy = [at for at in scalars if is_wordy(self.columns[at])] or scalars
        if len(wordy) == 1 and plain_name(self.names[wordy[0]]) not in LABEL_NAMES and not lists:
            return wordy[0]
        others = [at for at, name in enumerate(self.names) if plain_name(name) not in LABEL_NAMES]
        raise self._unclear("text", others)

    def labels(self, text: int) -> int | None:
        used = (text, *self.more.values())
        others = [at for at in range(len(self.names)) if not (at in used or self._identifies(at))]
        tags = [at for at in others if at in self.lists and text in self.lists]
        usual = self._usual(tags or others, TAG_NAMES if tags else LABEL_NAMES + _CHOSEN)
        others = tags or [at for at in others if self.columns[at]]
        sole = [at for at in others if at not in self.aside]
        if usual is not None or not sole:
            return usual
        few = tags or len(set(map(str, self.columns[sole[0]]))) <= 50
        if len(sole) == 1 and few and self._readable(sole):
            return sole[0]
        raise self._unclear("labels", others, " If none does, give every text one `label`.")

    def warn_of_unread(self, text: int, labels: int | None) -> None:
        texts = [at for at, column in enumerate(self.columns) if mostly(map(_is_text, column), 0.5)]
        for at, column in enumerate(self.columns):
            name, distinct = self.names[at] or str(at + 1), len(set(map(str, column)))
            could_label = 1 < distinct <= len(column) / 2 or (self.names[at] and not column)
            if at in (labels, *self.more.values()) or column == self.columns[text]:
                continue
            if at in self.chats and text not in self.chats:
                self.file.warn(
                    f"the column {name!r} holds conversations, which are not read. To read them, "
                    f"set `text: {name}`."
                )
            elif at in texts and text in texts and distinct > max(2, len(column) / 10):
                first, second = (self.names[n] or str(n + 1) for n in sorted((at, text)))
                self.file.warn(
                    f"the column {name!r} also holds text, but is not read. If it matters, name "
                    "it in `text`, or join it to another."
                    if self.file.roles or text in self.chats
                    else f"the column {name!r} also holds text, but only {self.names[text]!r} is "
                    f"read. To read both, set `text: [{first}, {second}]` for a pair, or "
                    f"`text: {{user: {first}, assistant: {second}}}` for a conversation."
                )
            elif could_label and labels is None and self.file.needs_labels:
                self.file.warn(f"no labels are read. To use a column, set `labels: {name}`.")

    def _usual(self, among: list[int], usual: Sequence[str]) -> int | None:
        for name in usual:
            found = [at for at in among if plain_name(self.names[at]) == name]
            if len(found) > 1:
                raise self.file.error(
                    None, f"has {len(found)} columns {name!r}. Rename all but one."
                )
            if found:
                return found[0]
        return None

    def _identifies(self, at: int) -> bool:
        """By its name or, in a table with no header, by a new number in every row."""
        name, column = self.names[at], self.columns[at]
        numbers = {value for value in column if isinstance(value, str) and value.isdecimal()}
        counts = name.isdecimal() and len(numbers) == len(column) > 10
        return counts or _IDENTIFIER.fullmatch(plain_name(name)) is not None

    def _readable(self, among: Iterable[int]) -> list[int]:
        return [at for at in among if not any(map(holds_objects, self.columns[at]))]

    def _unclear(self, key: str, among: Sequence[int], more: str = "") -> InputError:
        usable = sorted({*self._readable(among), *(self.chats if key == "text" else ())})
        if len(usable) < len(among):
            more += f" {_NOT_READ}"
        names = ", ".join(self.names[at] or str(at + 1) for at in usable)
        offer = f" Set `{key}` to one of: {names}." if names else ""
        if key == "text" and sum(is_wordy(self.columns[at]) for at in usable) > 1:
            more += " Two make a pair, `[A, B]`, or a conversation, `{user: A, assistant: B}`."
        return self.file.error(None, f"it is unclear which column holds the {key}.{offer}{more}")


def holds_objects(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def _is_text(value: Any) -> bool:
    """Two words, or a run of ideographs; a date or an address has neither."""
    pattern = r"[^\W\d_]\W{0,2} [^\W\d_]|[\u3040-\u9fff]{6}"
    return isinstance(value, str) and re.search(pattern, value) is not None


def records(
    file: DataFile, choice: Choice, rows: Iterable[Row], unit: str = "line"
) -> Iterator[Sentence | Text]:
    for number, text, labels, more in rows:
        try:
            if file.roles or "messages" in more:
                record = _whole_record(file, choice, number, _whole(file, more), labels)
            else:
                record = _record(file, choice, number, text, labels)
            if record and file.group:
                record = replace(record, group=group_of(file, more["group"]))
        except (_FieldError, messages.MessageError) as problem:
            raise file.error(number, str(problem), unit) from None
        if record:
            yield record


class _FieldError(Exception):
    pass


def group_of(file: DataFile, cell: Any) -> str | None:
    if isinstance(cell, list | dict | bytes):
        raise _FieldError(f"has a {type(cell).__name__} for `group`. Name a column of ids.")
    if not (group := clean_label(_spell(cell))):
        file.warn(f"rows with no {file.group!r} are each a group of their own. Fill it in.")
    return group or None


def _whole(file: DataFile, cells: dict[str, Any]) -> Conversation | Pair | None:
    """None where a part that is needed is empty."""
    if file.roles:
        parts = {role: _spell(cells[role]).strip() for role in file.roles}
        if not all(text or role == "system" for role, text in parts.items()):
            return None
        turns = [(role, text) for role, text in parts.items() if text]
        return Pair(**parts) if "first" in parts else Conversation.of(*turns)
    found = messages.conversation(cells)
    return found if found.turns and _spell(found.text) and found.turns[-1].content else None


def _whole_record(
    file: DataFile, choice: Choice, number: int, whole: Conversation | Pair | None, labels: Any
) -> Sentence | Text | None:
    read = whole.text[whole.start :] if whole else ""
    record = _record(
        file, replace(choice, written=(False, choice.written[1])), number, read, labels
    )
    return replace(record, text=whole.text, whole=whole) if record and whole else None


def _spell(value: Any) -> str:
    if isinstance(value, str):
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise _FieldError("holds half of a surrogate pair, which is no character. Remove it.")
        return value
    if isinstance(value, list | dict | bytes):
        raise _FieldError(
            f"has a {type(value).__name__} where one text, word or label is due. Check `text` and "
            f"`labels`. {_NOT_READ}"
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
        # Labelling tools write a list, with an entry for each choice or each annotator.
        given = labels if isinstance(labels, list) else [labels]
        found = {clean_label(_spell(label)) for label in given} - {""}
        if len(found) > 1:
            raise _FieldError(
                f"has {len(found)} labels. Several labels for a whole text are not read: keep one, "
                "or give each word one tag."
            )
        if text.strip() and found:
            return Text(text, found.pop())
        file.notes[UNLABELLED if text.strip() else "empty texts"] += 1
        return None
    if kind == "plain":
        words = words or split_words(text)
        return file.sentence(number, words, ("",) * len(words), text)
    words = words or split_at_spaces(text)
    labels = split_at_spaces(labels) if isinstance(labels, str) else labels
    if not isinstance(labels, list) or len(labels) != len(words):
        count = len(labels) if isinstance(labels, list) else "no list of"
        raise _FieldError(f"{len(words)} words, but {count} tags. Give each word one tag, or null.")
    return file.sentence(number, words, [_spell(tag) for tag in labels])
