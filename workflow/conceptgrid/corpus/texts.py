"""Gives each text of a task its label: from the file, from the config, or by keyword."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from conceptgrid.config.tasks import Files, Source, Task
from conceptgrid.corpus.datafile import split_at_spaces
from conceptgrid.corpus.labels import clean_label
from conceptgrid.corpus.records import SPLITS, Sentence, Text
from conceptgrid.corpus.segmenting import find_keywords
from conceptgrid.corpus.sources import Part, parts
from conceptgrid.errors import InputError

_NEGATIVE = re.compile(
    r"(0|-1|false|no|non|not|none|neg|negative|neither|neutral|other|clean|ham)($|[ _-])", re.I
)
_YAML_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


class Found(NamedTuple):
    """A text as its source gives it."""

    text: Text
    split: str
    lacking: tuple[str, ...]
    """The splits that its source has no file for."""


def labelled_texts(task: Task, notes: Counter[str]) -> list[Found]:
    found: list[Found] = []
    for source in task.all_sources:
        files = parts(source, notes)
        lacking = tuple(split for split in SPLITS if all(part.split != split for part in files))
        for part in files:
            found += (Found(text, part.split, lacking) for text in _read(task, part, notes))
    if task.one_of:
        found = _label_by_word(task, found, notes)
    elif not (task.contains or any(source.label_map for source in task.all_sources)):
        _check_spellings(task, {item.text.label for item in found})
    return found


def is_wanted(task: Task, source: Source, record: Sentence | Text, notes: Counter[str]) -> bool:
    """Whether a record passes `min_words` and `keep`."""
    if task.min_words > 1 and len(split_at_spaces(_text_of(record))) < task.min_words:
        notes[f"texts of fewer than {task.min_words} words"] += 1
        return False
    if source.keep != "all":
        holds = bool(find_keywords(_text_of(record), task.contains or ()))
        if holds != (source.keep == "with-keyword"):
            notes[f"texts {'with' if holds else 'without'} a keyword"] += 1
            return False
    return True


def positive_label(task: Task, classes: list[str]) -> str:
    if task.contains and (keyword := clean_label(task.contains[0])) in classes:
        return keyword
    return ([name for name in classes if not _NEGATIVE.match(name)] or classes)[-1]


def describe(task: Task) -> str:
    """The task's data, to open a message with."""
    entries: list[str] = []
    for source in task.all_sources:
        groups = dict(source.data).values() if isinstance(source.data, Files) else [source.data]
        entries += (entry for group in groups for entry in group or ())
    return ", ".join(entries[:3]) + (" and more" if entries[3:] else "")


def _text_of(record: Sentence | Text) -> str:
    return record.text if isinstance(record, Text) else record.text or " ".join(record.words)


def _read(task: Task, part: Part, notes: Counter[str]) -> Iterator[Text]:
    source = part.source
    from_file = not (source.label or task.contains or task.one_of)
    for record in part.read(notes, needs_labels=from_file):
        if not is_wanted(task, source, record, notes):
            continue
        text = _text_of(record)
        if source.label or task.one_of:
            yield Text(text, clean_label(source.label or ""))
            continue
        if task.contains:
            keyword = clean_label(task.contains[0])
            label = keyword if find_keywords(text, task.contains) else f"no {keyword}"
        elif isinstance(record, Text):
            label = record.label
        else:
            raise InputError(
                f"{part.path}: has no labels for whole texts. Name their column with `labels`, "
                "label the texts by keyword with `contains`, or give them all one `label`."
            )
        if renamed := _rename(part, label):
            yield Text(text, renamed)
        else:
            notes[f"texts labelled {label!r}, which label_map leaves out"] += 1


def _rename(part: Part, label: str) -> str | None:
    names = part.source.label_map
    if not names:
        return label
    for spelling in (label, _YAML_BOOLEANS.get(label.lower(), label)):
        if spelling in names:
            return names[spelling]
    raise InputError(
        f"{part.path}: the label {label!r} is not in `label_map`, which has {', '.join(names)}. "
        "Add it, with null to leave its texts out."
    )


def _check_spellings(task: Task, labels: set[str]) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        if (other := seen.setdefault(label.casefold(), label)) != label:
            raise InputError(
                f"{describe(task)}: the labels {other!r} and {label!r} differ only in case. "
                "Spell them alike, or say in `label_map` which class each is."
            )


def _label_by_word(task: Task, found: list[Found], notes: Counter[str]) -> list[Found]:
    if isinstance(task.one_of, int):
        counts = Counter(
            word
            for item in found
            for word in re.findall(r"[^\W_]+(?:['’][^\W_]+)*", item.text.text.lower())
            if word.isalpha()
        )
        words = sorted(counts, key=lambda word: (-counts[word], word))[: task.one_of]
    else:
        words = [" ".join(word.lower().split()) for word in task.one_of or ()]
    kept = []
    for item in found:
        text = item.text.text
        held = {" ".join(text[a:b].lower().split()) for a, b in find_keywords(text, words)}
        if len(held) == 1:
            kept.append(item._replace(text=Text(text, item.text.label or held.pop())))
        else:
            notes[f"texts with {'several' if held else 'none'} of the words"] += 1
    sizes = Counter(item.text.label for item in kept)
    if isinstance(task.one_of, int):
        # Words such as "of" hardly occur without another common word, and the user chose none.
        rare = {word for word in words if sizes[word] < len(SPLITS)}
        notes["common words that too few texts hold alone"] += len(rare)
        notes["texts of those words"] += sum(sizes[word] for word in rare)
        return [item for item in kept if item.text.label not in rare]
    if absent := [word for word in words if not sizes[word]]:
        raise InputError(
            f"{describe(task)}: no text holds {absent[0]!r} and none of the other words. "
            "Take it out of `one_of`, or add data."
        )
    return kept
