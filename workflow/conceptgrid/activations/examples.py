"""Chooses the texts of a feature set, and cuts each to what the model will read."""

import json
import logging
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from conceptgrid.activations.stored_texts import write_examples
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import Content, spelled
from conceptgrid.corpus.prose.segmenting import Span, word_spans
from conceptgrid.corpus.records import SPLITS, Text
from conceptgrid.corpus.splits import groups
from conceptgrid.corpus.tasks import keyword_spans, read_texts
from conceptgrid.corpus.texts import describe
from conceptgrid.errors import InputError
from conceptgrid.models.text.pieces import Splitter
from conceptgrid.models.text.views import Frame, Pieces, View

log = logging.getLogger(__name__)

CHARACTERS_AT_ONCE = 500_000
OWN_NOTES = _ASIDE, _UNSEEN, _BEYOND, CUT, _LONG = (
    "training texts set aside for validation",
    "texts whose keywords all lie outside the part that is read",
    "texts beyond the feature set's `texts`",
    "texts read only in part (kept)",
    "texts too long for the model, read in windows (kept)",
)
"""The notes that follow from the texts, and not from the files that they were read from."""


class _Example(NamedTuple):
    content: Content
    label: str | None
    split: str
    group: str | None
    pieces: np.ndarray
    """(pieces, 3) the id, start and end of each. Lists would take ten times the memory."""
    frame: Frame
    seen: str
    note: str | None

    @classmethod
    def of(
        cls,
        content: Content,
        label: str | None,
        split: str,
        group: str | None,
        pieces: Pieces,
        limit: int,
    ) -> "_Example":
        frame, note = pieces.frame, None
        if pieces.left_out:
            note = CUT
        elif len(frame.context) + len(pieces.ids) + len(frame.closing) > limit:
            note = _LONG
        table = np.column_stack([pieces.ids, pieces.spans]).astype(np.int32)
        seen = pieces.seen_in(spelled(content))
        return cls(content, label, split, group, table, frame, seen, note)

    @property
    def text(self) -> str:
        return spelled(self.content)


def task_examples(
    folder: Path,
    splitter: Splitter,
    view: View,
    task: Task,
    seed: int,
    limit: int | None = None,
    test_only: bool = False,
) -> None:
    """Write a task's texts, or a sample of `limit` of them. A text keeps its label and split."""
    splits = read_texts(task, seed)
    notes = Counter(splits.notes)
    given = {split: getattr(splits, split) for split in SPLITS}
    if test_only:
        given = {"test": splits.test}
    elif not splits.validation:
        grouped = any(text.group for text in splits.train)
        parts = groups.set_aside(splits.train, seed) if grouped else _set_aside(splits.train)
        given["train"], given["validation"] = parts
        notes[_ASIDE] = len(given["validation"])

    examples = []
    for split, texts in given.items():
        cut = _cut(splitter, view, [text.content for text in texts])
        for text, pieces in zip(texts, cut, strict=True):
            spans = keyword_spans(task, text)
            if spans and not any(
                first <= start and end <= last
                for start, end in spans
                for first, last in pieces.parts
            ):
                notes[_UNSEEN] += 1
            else:
                about = (text.content, text.label, split, text.group)
                examples.append(_Example.of(*about, pieces, splitter.limit))
    if limit and limit < len(examples):
        notes[_BEYOND] = len(examples) - limit
        examples = _sample(examples, limit)

    if test_only and not examples:
        raise InputError(f"{describe(task)}: has no test texts to score. Check its `split`.")
    classes = sorted({text.label for texts in given.values() for text in texts})
    if not test_only:
        _check_classes(task, classes, examples)
    _write(folder, examples, classes, notes)


def sentence_examples(
    folder: Path, splitter: Splitter, view: View, sentences: Sequence[Content]
) -> None:
    """Write sentences that have no labels."""
    examples = [
        _Example.of(text, None, "test", None, pieces, splitter.limit)
        for text, pieces in zip(sentences, _cut(splitter, view, sentences), strict=True)
    ]
    _write(folder, examples, [], Counter())


def words_of(text: str, spans: Sequence[Span]) -> list[tuple[int, str]]:
    """Return the number and spelling of each piece's word. A space belongs to the next word."""
    words = word_spans(text)
    if not words:
        return [(0, "")] * len(spans)
    ends = [end for _, end in words]
    numbers = [min(bisect_right(ends, start), len(words) - 1) for start, _ in spans]
    return [(number, sys.intern(text[slice(*words[number])])) for number in numbers]


def _cut(splitter: Splitter, view: View, texts: Sequence[Content]) -> Iterator[Pieces]:
    """Cut a few texts at a time, since a tokenizer takes much memory for each piece."""
    start = characters = 0
    for stop, text in enumerate(texts, 1):
        characters += len(spelled(text))
        if characters >= CHARACTERS_AT_ONCE or stop == len(texts):
            yield from splitter.cut(texts[start:stop], view)
            start, characters = stop, 0


def _places(items: Sequence[Any], group: Callable[[Any], Any]) -> np.ndarray:
    """Return how far into its group each item is, from 0 to below 1."""
    sizes, seen = Counter(map(group, items)), Counter[Any]()
    places = []
    for key in map(group, items):
        places.append(seen[key] / sizes[key])
        seen[key] += 1
    return np.array(places)


def _set_aside(texts: list[Text]) -> tuple[list[Text], list[Text]]:
    """Split off a tenth of each class, and at least one text of a class that has two."""
    last_first = texts[::-1]
    sizes = Counter(text.label for text in texts)
    aside = {
        text
        for text, place in zip(last_first, _places(last_first, lambda t: t.label), strict=True)
        if place < 0.1 and sizes[text.label] > 1
    }
    return [t for t in texts if t not in aside], [t for t in texts if t in aside]


def _sample(examples: list[_Example], limit: int) -> list[_Example]:
    """Take the first texts of each class in each split. They come in a seeded order."""
    places = _places(examples, lambda example: (example.split, example.label))
    return [examples[index] for index in np.sort(np.argsort(places, kind="stable")[:limit])]


def _check_classes(task: Task, classes: list[str], examples: list[_Example]) -> None:
    learned = {example.label for example in examples if example.split == "train"}
    mend = "Add texts, or raise the feature set's `window`, `max_pieces` or `texts`."
    if lost := [label for label in classes if label not in learned]:
        raise InputError(f"{describe(task)}: the class {lost[0]!r} has no training text. {mend}")
    if not any(example.split == "validation" for example in examples):
        raise InputError(f"{describe(task)}: no text is left for validation. {mend}")


def _write(folder: Path, examples: list[_Example], classes: list[str], notes: Counter[str]) -> None:
    notes.update(example.note for example in examples if example.note)
    counts = [len(example.pieces) for example in examples]
    ids, starts, ends = np.concatenate([example.pieces for example in examples]).T
    numbers, spellings = [], list[str]()
    for example in examples:
        words = words_of(example.text, example.pieces[:, 1:].tolist())
        numbers.append(np.array([number for number, _ in words], np.int32))
        spellings += (spelling for _, spelling in words)
    texts: dict[str, Sequence[Any]] = {
        "text": [example.text for example in examples],
        "seen": [example.seen for example in examples],
        "label": [example.label for example in examples],
        "split": [example.split for example in examples],
        "pieces": counts,
    }
    if any(example.group for example in examples):
        texts["group"] = [example.group for example in examples]
    if not all(isinstance(example.content, str) for example in examples):
        texts["content"] = [
            None if isinstance(x.content, str) else json.dumps(x.content.to_json())
            for x in examples
        ]
        for name in Frame._fields:
            values = [getattr(example.frame, name) for example in examples]
            texts[name] = pa.array(values, pa.list_(pa.int32()))
    pieces = {
        "text": np.repeat(np.arange(len(examples), dtype=np.int32), counts),
        "id": ids,
        "start": starts,
        "end": ends,
        "word": np.concatenate(numbers),
        "spelling": spellings,
    }
    write_examples(folder, texts, pieces, classes, +notes)
    log.info(f"{len(examples):,} texts, {sum(counts):,} pieces")
    for what, count in (+notes).items():
        log.info(f"  {count:,} {what}")
