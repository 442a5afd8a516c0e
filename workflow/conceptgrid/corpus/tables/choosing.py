"""Chooses which of a table's named fields hold the text and the labels."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from conceptgrid.corpus.files.datafile import DataFile, Layout, mostly
from conceptgrid.corpus.labels import CLASS_NAMES, looks_like_tag
from conceptgrid.corpus.quoting import bare_name, listed, quoted
from conceptgrid.corpus.tables import messages, written_lists
from conceptgrid.corpus.tables.cells import (
    are_classes,
    are_few,
    are_measures,
    are_names,
    holds,
    is_text,
    tags_each_word,
)
from conceptgrid.corpus.tables.fields import (
    ABOUT_THE_ROW,
    ABOUT_THE_TEXT,
    CHAT_NAMES,
    IDENTIFIER,
    LABEL_NAMES,
    LIKE_LABELS,
    NOT_READ,
    TAG_NAMES,
    TEXT_NAMES,
    VAGUE_LABEL_NAMES,
    WORD_NAMES,
    Choice,
    holds_objects,
    is_wordy,
    named,
    plain_name,
)
from conceptgrid.errors import InputError

# Where Label Studio, Argilla and Prodigy put them.
_EXPORTED_TEXTS = ("data.text", "fields.text")
_CHOSEN = ("annotations.result.value.choices", "responses.label.value", "label.responses", "accept")
_LABEL_ID = re.compile(r"(label|class)[_ ]id", re.I)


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
    chats = [at for at, cells in enumerate(columns) if _are_conversations(file, cells)]
    more = {role: named(file, names, name, "text") for role, name in file.roles.items()}
    if len(set(more.values())) < len(more):
        raise file.error(None, "`text` names one column twice. Give each part its own.")
    if file.group:
        more["group"] = named(file, names, file.group, "group")
    table = _Table(file, names, sample, columns, lists + written, aside, chats, more)
    labels = named(file, names, file.labels, "labels") if file.labels else None
    is_guess = text is None and not file.text
    if text is None:
        text = named(file, names, file.text, "text") if file.text else table.text(labels)
    if text in chats and not file.roles:
        more |= {"messages": text} | table.beside_messages(labels)
    parts = {role: at for role, at in more.items() if role != "group"}
    if labels is not None and labels in (text, *parts.values()):
        raise file.error(
            None, f"{quoted(names[labels])} cannot be both the text and the labels. Set both."
        )
    if is_guess:
        table.refuse_second_text(text, labels)
    if not file.needs_labels:
        labels = None
    elif labels is None:
        labels = table.labels(text)
    table.warn_of_unread(text, labels)
    details = {"fields": listed(name or "(unnamed)" for name in names), "text": names[text]}
    if parts:
        details["text"] = ", ".join(f"{names[at]} ({role})" for role, at in parts.items())
    if file.group:
        details["group"] = names[more["group"]]
    if labels is None:
        return Choice(text, None, Layout("plain", None, details), (text in written, False), more)
    pairs = [(row[text], row[labels]) for row in sample if row[text] and row[labels]]
    if labels in written:
        pairs = [(words, written_lists.parse(tags)) for words, tags in pairs]
    tagged = (labels in table.lists and text in table.lists) or tags_each_word(pairs)
    name = "label" if names[labels].isdecimal() else names[labels].strip()
    layout = Layout("words" if tagged and not parts else "texts", name, details)
    return Choice(text, labels, layout, (text in written, labels in written), more)


def _are_conversations(file: DataFile, cells: list[Any]) -> bool:
    if mostly(map(messages.is_conversation, cells)):
        return True
    return file.templated is None and mostly(map(messages.is_transcript, cells))


@dataclass(frozen=True)
class _Table:
    """A sample's rows, and its columns without their empty cells."""

    file: DataFile
    names: list[str]
    rows: Sequence[Sequence[Any]]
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

    def beside_messages(self, labels: int | None) -> dict[str, int]:
        """Find the system prompt, tools and the like, which the chat template is given too."""
        others = [at for at in range(len(self.names)) if at != labels]
        wanted = messages.SYSTEM_FIELDS + messages.OPTION_FIELDS
        found = {name: at for name in wanted if (at := self._usual(others, [name])) is not None}
        # A `system` of one word names the model that wrote the reply.
        return {
            name: at
            for name, at in found.items()
            if name not in messages.SYSTEM_FIELDS or not are_names(self.columns[at])
        }

    def labels(self, text: int) -> int | None:
        used = (text, *self.more.values())
        others = [at for at in range(len(self.names)) if not (at in used or self._identifies(at))]
        has_words = text in self.lists and text not in self.chats
        if tags := [at for at in others if at in self.lists and has_words]:
            usual = self._usual(tags, TAG_NAMES)
            return self._sole(tags, are_tags=True) if usual is None else usual
        others = [at for at in others if not self._holds_free_text(at, text)]
        usual = self._usual(others, LABEL_NAMES + _CHOSEN)
        if usual is None:
            return self._sole(others, are_tags=False)
        numbers = [at for at, name in enumerate(self.names) if _LABEL_ID.fullmatch(name)]
        rivals = [at for at in others + numbers if at == usual or self._is_rival(at, usual)]
        if rivals[1:] and plain_name(self.names[usual]) in LABEL_NAMES[2:]:
            raise self._unclear("labels", rivals)
        return usual

    def _is_rival(self, at: int, usual: int) -> bool:
        """Say whether it could hold the labels too, and divides the rows in another way."""
        name, column = plain_name(self.names[at]), self.columns[at]
        if at in self.aside or are_measures(column):
            return False
        is_named = name in LABEL_NAMES or LIKE_LABELS.fullmatch(name) is not None
        pairs = {(str(row[at]), str(row[usual])) for row in self.rows}
        settles_usual = len(pairs) == len(dict(pairs))
        if plain_name(self.names[usual]) not in VAGUE_LABEL_NAMES:
            # A `sentiment` that follows from a `rating` was made from it to be the label.
            return is_named and not (settles_usual and are_few(column))
        if settles_usual and len(pairs) == len({second for _, second in pairs}):
            return False
        return is_named or (are_classes(column) and not ABOUT_THE_ROW.fullmatch(name))

    def _sole(self, others: list[int], are_tags: bool) -> int | None:
        """Return the one column that is left, if it can hold labels.

        An empty one may fill up later.
        """
        filled = [at for at in others if self.columns[at]]
        if not (sole := [at for at in filled if at not in self.aside]):
            return None
        late = [at for at in others if at not in filled and at not in self.aside]
        late = [at for at in late if not self.names[at].isdecimal()]
        name, column = plain_name(self.names[sole[0]]), self.columns[sole[0]]
        is_named = name.isdecimal() or name in TAG_NAMES or LIKE_LABELS.fullmatch(name)
        # Any count or flag is a number, but "spam" and "positive" can only be labels.
        is_spelled = all(str(x).lower() in CLASS_NAMES for x in column)
        fits = are_tags or (are_few(column) and (is_named or is_spelled))
        if sole[1:] or late or not (fits and self._readable(sole)) or ABOUT_THE_ROW.fullmatch(name):
            if self.file.has_metadata and not are_tags:
                return None
            more = " If none does, give every text one `label`."
            raise self._unclear("labels", sorted(filled + late), more)
        return sole[0]

    def refuse_second_text(self, text: int, labels: int | None) -> None:
        """Refuse a second column of text, so that half of a pair does not pass for the whole."""
        used = (text, labels, *self.more.values())
        inside = tuple(f"{self.names[at]}." for at in self.more.values())
        seconds = [
            at
            for at, name in enumerate(self.names)
            if at not in used and not name.startswith(inside) and self._is_second_text(at, text)
        ]
        if seconds:
            raise self._unclear("text", sorted([text, *seconds]))

    def _is_second_text(self, at: int, text: int) -> bool:
        if at in self.chats:
            return True
        column, name = self.columns[at], plain_name(self.names[at])
        if ABOUT_THE_TEXT.fullmatch(name):
            return False
        if text not in self.chats and not mostly(map(is_text, self.columns[text]), 0.5):
            return False
        if not mostly(map(is_text, column), 0.5) or self._holds_tags(at, text):
            return False
        # A copy of the text, or of its prompt, adds nothing.
        if mostly((holds(row[text], row[at]) for row in self.rows if row[at]), 0.9):
            return False
        if name in LABEL_NAMES or LIKE_LABELS.fullmatch(name):
            return self._holds_free_text(at, text)
        distinct = len(set(map(str, column)))
        if mostly((len(str(cell).split()) > 4 for cell in column), 0.5):
            return distinct > 1
        return distinct > max(2, len(column) / 10) and not mostly(str(x).istitle() for x in column)

    def _holds_free_text(self, at: int, text: int) -> bool:
        """Say whether its cells are long and mostly differ, as labels do not."""
        column = self.columns[at]
        long = (isinstance(x, str) and (len(x) > 40 or len(x.split()) > 3) for x in column)
        return at in self.chats or (
            mostly(long, 0.5)
            and len(set(map(str, column))) > max(2, len(column) / 2)
            and at not in self.lists
            and not self._holds_tags(at, text)
        )

    def _holds_tags(self, at: int, text: int) -> bool:
        """Say whether each cell has a tag for each word. A translation can be as long by chance."""
        pairs = [(row[text], row[at]) for row in self.rows if row[text] and row[at]]
        spelled = [word for _, cell in pairs[:20] for word in str(cell).split()]
        is_named = plain_name(self.names[at]) in TAG_NAMES
        if text in self.lists:
            return is_named or mostly(map(looks_like_tag, spelled))
        return tags_each_word(pairs) and (
            is_named or mostly(looks_like_tag(x) or x.isdecimal() for x in spelled)
        )

    def warn_of_unread(self, text: int, labels: int | None) -> None:
        for at, column in enumerate(self.columns):
            if at in (text, labels, *self.more.values()):
                continue
            name, distinct = bare_name(self.names[at]) or str(at + 1), len(set(map(str, column)))
            could_label = 1 < distinct <= len(column) / 2 or (self.names[at] and not column)
            is_chat = "user" in self.more or "messages" in self.more
            if is_chat and plain_name(name) in messages.SYSTEM_FIELDS:
                self.file.warn(
                    f"the column {name!r} is not read. If it holds the system prompt, name it in "
                    "`text` as `system`, or put it into the messages."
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
        """Say whether a column names its rows.

        Its name tells, or in a table with no header, a new number in every row.
        """
        name, column = self.names[at], self.columns[at]
        numbers = {value for value in column if isinstance(value, str) and value.isdecimal()}
        counts = name.isdecimal() and len(numbers) == len(column) > 10
        return counts or IDENTIFIER.fullmatch(plain_name(name)) is not None

    def _readable(self, among: Iterable[int]) -> list[int]:
        return [at for at in among if not any(map(holds_objects, self.columns[at]))]

    def _unclear(self, key: str, among: Sequence[int], more: str = "") -> InputError:
        usable = sorted({*self._readable(among), *(self.chats if key == "text" else ())})
        if len(usable) < len(among):
            more += f" {NOT_READ}"
        names = listed(self.names[at] or str(at + 1) for at in usable)
        offer = f" Set `{key}` to one of: {names}." if names else ""
        texts = [at for at in usable if at not in self.chats and is_wordy(self.columns[at])]
        if key == "text" and texts[1:]:
            more += " Two make a pair, `[A, B]`, or a conversation, `{user: A, assistant: B}`."
        return self.file.error(None, f"it is unclear which column holds the {key}.{offer}{more}")
