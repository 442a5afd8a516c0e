"""Gives each text of a task its label: from the file, from the config, or by keyword."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from conceptgrid.corpus.config import Source, Task
from conceptgrid.corpus.content import read_part, spelled
from conceptgrid.corpus.files.datafile import split_at_spaces
from conceptgrid.corpus.labels import clean_label, doubts
from conceptgrid.corpus.prose.segmenting import find_keywords
from conceptgrid.corpus.quoting import listed, quoted
from conceptgrid.corpus.records import SPLITS, UNLABELLED, Notes, Sentence, Text
from conceptgrid.corpus.sources import Part, parts
from conceptgrid.errors import InputError

_NEGATIVE = re.compile(
    r"(0|-1|false|no|non|not|none|neg|negative|neither|neutral|other|clean|ham)($|[ _-])", re.I
)
_TEXTS_PER_WORD = (10, len(SPLITS))
_YAML_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


class SourceText(NamedTuple):
    """A text as its source gives it."""

    text: Text
    split: str
    lacking: tuple[str, ...]
    """The splits that its source has no file for."""


def labelled_texts(task: Task, notes: Notes) -> list[SourceText]:
    found = _given_texts(task, notes)
    if task.one_of:
        return _label_by_word(task, found, notes)
    if not task.contains:
        # A source's `label_map` lists all its labels, and so settles them.
        settled = {x.label for x in task.all_sources} | {
            name for x in task.all_sources for name in (x.label_map or {}).values()
        }
        counts = Counter(item.text.label for item in found)
        for problem in doubts(counts, settled):
            raise InputError(f"{describe(task)}: {problem}")
    return found


def labelled_part(task: Task, words: Sequence[str], notes: Notes) -> list[SourceText]:
    """Label the texts of some training files, without the checks that need a whole corpus.

    `words` are those that `one_of` stands for in the whole.
    """
    files = (part for source in task.all_sources for part in parts(source, notes))
    texts = (text for part in files for text in _read(task, part, notes, Counter(), False))
    found = [SourceText(text, "train", ()) for text in texts]
    return _with_one_word(found, words, notes)[0] if task.one_of else found


def chosen_words(task: Task) -> list[str]:
    """Return the words that the task's `one_of` stands for."""
    return _chosen_words(task, _given_texts(task, Notes()))


def _given_texts(task: Task, notes: Notes) -> list[SourceText]:
    found: list[SourceText] = []
    for source in task.all_sources:
        files = parts(source, notes)
        given: dict[str, list[Text]] = {}
        for split in (x for x in SPLITS if any(part.split == x for part in files)):
            own = [part for part in files if part.split == split]
            seen: Counter[str | None] = Counter()
            texts = [
                text for part in own for text in _read(task, part, notes, seen, "train" in given)
            ]
            # A benchmark hides its test labels: as -1, as blanks, or by having no such column.
            hidden = split != "train" and "train" in given and seen and set(seen) <= {None, "-1"}
            if hidden and not (texts and texts[0].label in {x.label for x in given["train"]}):
                notes.warn(
                    own[0].path,
                    f"all {seen.total():,} texts of the {split} split are unlabelled (-1 or none), "
                    f"so it is left out, and one is drawn from train.",
                )
                continue
            if seen[None]:
                notes.warn(own[0].path, f"{UNLABELLED} are left out: {seen[None]:,}.")
            given[split] = texts
        lacking = tuple(split for split in SPLITS if split not in given)
        found += (SourceText(text, split, lacking) for split in given for text in given[split])
    return found


def is_wanted(task: Task, source: Source, record: Sentence | Text, notes: Notes) -> bool:
    """Say whether a record passes `min_words` and `keep`."""
    if task.min_words > 1 and len(split_at_spaces(read_part(record.content))) < task.min_words:
        notes[f"texts of fewer than {task.min_words} words"] += 1
        return False
    if source.keep != "all":
        holds = bool(find_keywords(read_part(record.content), task.contains or ()))
        if holds != (source.keep == "with-keyword"):
            notes[f"texts {'with' if holds else 'without'} a keyword"] += 1
            return False
    return True


def positive_label(task: Task, classes: list[str]) -> str:
    if task.contains and (keyword := clean_label(task.contains[0])) in classes:
        return keyword
    return ([name for name in classes if not _NEGATIVE.match(name)] or classes)[-1]


def describe(task: Task) -> str:
    """Return the task's data, to open a message with."""
    entries = [entry for source in task.all_sources for entry in source.entries]
    return ", ".join(entries[:3]) + (" and more" if entries[3:] else "")


def text_of(record: Sentence | Text) -> str:
    return spelled(record.content)


def _read(
    task: Task, part: Part, notes: Notes, seen: Counter[str | None], has_train: bool
) -> Iterator[Text]:
    """Yield the file's texts.

    `seen` counts the labels that the file itself gives, None for no label.
    """
    source = part.source
    from_file = not (source.label or task.contains or task.one_of)
    before = notes[UNLABELLED]
    for record in part.read(notes, needs_labels=from_file):
        if from_file:
            seen[record.label if isinstance(record, Text) else None] += 1
        if not is_wanted(task, source, record, notes):
            continue
        text = text_of(record)
        if source.label or task.one_of:
            yield Text(text, clean_label(source.label or ""), record.whole, record.group)
            continue
        if task.contains:
            keyword = clean_label(task.contains[0])
            holds = find_keywords(read_part(record.content), task.contains)
            label = keyword if holds else f"no {keyword}"
        elif isinstance(record, Text):
            label = record.label
        elif part.split != "train" and has_train:
            continue
        else:
            raise InputError(
                f"{part.path}: has no labels for whole texts. Name their column with `labels`, "
                "label the texts by keyword with `contains`, or give them all one `label`. For a "
                "folder for each class, set `format: documents`."
            )
        if renamed := _rename(part, label):
            yield Text(text, renamed, record.whole, record.group)
        else:
            notes[f"texts labelled {quoted(label)}, which label_map leaves out"] += 1
    seen += Counter({None: notes[UNLABELLED] - before})


def _rename(part: Part, label: str) -> str | None:
    names = part.source.label_map
    if not names:
        return label
    for spelling in (label, _YAML_BOOLEANS.get(label.lower(), label)):
        if spelling in names:
            return names[spelling]
    raise InputError(
        f"{part.path}: the label {quoted(label)} is not in `label_map`, which has {listed(names)}. "
        "Add it, with null to leave its texts out."
    )


def _common_words(task: Task, count: int, texts: set[str]) -> list[str]:
    """Return the most common run of `count` words in which each is the only one of enough texts.

    "the" and "of" share a sentence with nearly every other word, and would leave it no texts.
    """
    holders = defaultdict(list)
    for number, text in enumerate(texts):
        for word in set(re.findall(r"['’]?[^\W_]+(?:['’]t\b)?", text.lower())):
            if word.isalpha():
                holders[word].append(number)
    ranked = sorted(holders, key=lambda word: (-len(holders[word]), word))
    for enough in _TEXTS_PER_WORD:
        usable = [word for word in ranked if len(holders[word]) >= enough]
        held = Counter(number for word in usable[: count - 1] for number in holders[word])
        for start in range(len(usable) - count + 1):
            words = usable[start : start + count]
            held.update(holders[words[-1]])
            if all(sum(held[n] == 1 for n in holders[word]) >= enough for word in words[::-1]):
                return words
            held.subtract(holders[words[0]])
    raise InputError(
        f"{describe(task)}: has no {count} words that each stand in {len(SPLITS)} texts without "
        "the others. Lower `one_of`, or add data."
    )


def _chosen_words(task: Task, found: list[SourceText]) -> list[str]:
    if isinstance(task.one_of, int):
        return _common_words(task, task.one_of, {read_part(x.text.content) for x in found})
    return [" ".join(word.lower().split()) for word in task.one_of or ()]


def _label_by_word(task: Task, found: list[SourceText], notes: Notes) -> list[SourceText]:
    words = _chosen_words(task, found)
    kept, seen = _with_one_word(found, words, notes)
    if absent := [word for word in words if word not in seen]:
        raise InputError(
            f"{describe(task)}: no text holds {absent[0]!r} and none of the other words. "
            "Take it out of `one_of`, or add data."
        )
    return kept


def _with_one_word(
    found: list[SourceText], words: Sequence[str], notes: Notes
) -> tuple[list[SourceText], set[str]]:
    """Label the texts that hold exactly one of the words. Return them, and those words."""
    kept = []
    seen: set[str] = set()
    for item in found:
        text = read_part(item.text.content)
        held = {" ".join(text[a:b].lower().split()) for a, b in find_keywords(text, words)}
        if len(held) == 1:
            seen |= held
            kept.append(item._replace(text=replace(item.text, label=item.text.label or held.pop())))
        else:
            notes[f"texts with {'several' if held else 'none'} of the words"] += 1
    return kept, seen
