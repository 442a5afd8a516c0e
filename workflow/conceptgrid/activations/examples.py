"""Chooses the texts of a feature set, and cuts each to what the model will read."""

import json
import logging
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from conceptgrid.activations.stored_texts import write_examples
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import Content, read_part, spelled
from conceptgrid.corpus.records import SPLITS, Text
from conceptgrid.corpus.segmenting import Span, word_spans
from conceptgrid.corpus.splits import groups
from conceptgrid.corpus.tasks import keyword_spans, read_texts
from conceptgrid.corpus.texts import describe
from conceptgrid.errors import InputError
from conceptgrid.models.text.views import Frame, Pieces

log = logging.getLogger(__name__)

_TEXTS_AT_ONCE = 4096
OWN_NOTES = _ASIDE, _UNSEEN, _BEYOND, _CUT, _NO_CONTEXT = (
    "training texts set aside for validation",
    "texts whose keywords all lie outside the part that is read",
    "texts beyond the feature set's `texts`",
    "texts read only in part (kept)",
    "conversations whose context is too long for the model (kept)",
)
"""Those that follow from the texts, and not from the files that they were read from."""

Cutter = Callable[[Sequence[Content]], list[Pieces]]


class _Example(NamedTuple):
    content: Content
    label: str | None
    split: str
    pieces: Pieces
    group: str | None = None

    @property
    def text(self) -> str:
        return spelled(self.content)


def task_examples(
    folder: Path,
    cut: Cutter,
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
        for text, pieces in zip(texts, _cut(cut, [t.content for t in texts]), strict=True):
            spans = keyword_spans(task, text)
            if spans and not any(
                first <= start and end <= last
                for start, end in spans
                for first, last in pieces.parts
            ):
                notes[_UNSEEN] += 1
            else:
                examples.append(_Example(text.content, text.label, split, pieces, text.group))
    if limit and limit < len(examples):
        notes[_BEYOND] = len(examples) - limit
        examples = _sample(examples, limit)

    if test_only and not examples:
        raise InputError(f"{describe(task)}: has no test texts to score. Check its `split`.")
    classes = sorted({text.label for texts in given.values() for text in texts})
    if not test_only:
        _check_classes(task, classes, examples)
    _write(folder, examples, classes, notes)


def sentence_examples(folder: Path, cut: Cutter, sentences: Sequence[Content]) -> None:
    """Write sentences that have no labels."""
    examples = [
        _Example(text, None, "test", pieces)
        for text, pieces in zip(sentences, _cut(cut, sentences), strict=True)
    ]
    _write(folder, examples, [], Counter())


def words_of(text: str, spans: Sequence[Span]) -> list[tuple[int, str]]:
    """The number and spelling of each piece's word. A bare space belongs to the next word."""
    words = word_spans(text)
    if not words:
        return [(0, "")] * len(spans)
    ends = [end for _, end in words]
    numbers = [min(bisect_right(ends, start), len(words) - 1) for start, _ in spans]
    return [(number, text[slice(*words[number])]) for number in numbers]


def _cut(cut: Cutter, texts: Sequence[Content]) -> list[Pieces]:
    starts = range(0, len(texts), _TEXTS_AT_ONCE)
    return [each for n in starts for each in cut(texts[n : n + _TEXTS_AT_ONCE])]


def _places(items: Sequence[Any], group: Callable[[Any], Any]) -> np.ndarray:
    """How far into its group each item is, from 0 to below 1."""
    sizes, seen = Counter(map(group, items)), Counter[Any]()
    places = []
    for key in map(group, items):
        places.append(seen[key] / sizes[key])
        seen[key] += 1
    return np.array(places)


def _set_aside(texts: list[Text]) -> tuple[list[Text], list[Text]]:
    """A tenth of each class, at least one text where it has two."""
    last_first = texts[::-1]
    sizes = Counter(text.label for text in texts)
    aside = {
        text
        for text, place in zip(last_first, _places(last_first, lambda t: t.label), strict=True)
        if place < 0.1 and sizes[text.label] > 1
    }
    return [t for t in texts if t not in aside], [t for t in texts if t in aside]


def _sample(examples: list[_Example], limit: int) -> list[_Example]:
    """The first of each class in each split. The splits come in a seeded order."""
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
    seen = [example.pieces.seen_in(example.text) for example in examples]
    notes[_CUT] = sum(
        part != read_part(example.content).strip()
        for part, example in zip(seen, examples, strict=True)
    )
    counts = [len(example.pieces.ids) for example in examples]
    spans = np.array([span for example in examples for span in example.pieces.spans], np.int32)
    words = [word for each in examples for word in words_of(each.text, each.pieces.spans)]
    texts: dict[str, Sequence[Any]] = {
        "text": [example.text for example in examples],
        "seen": seen,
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
            values = [getattr(example.pieces.frame, name) for example in examples]
            texts[name] = pa.array(values, pa.list_(pa.int32()))
    pieces = {
        "text": np.repeat(np.arange(len(examples), dtype=np.int32), counts),
        "id": np.array([piece for example in examples for piece in example.pieces.ids], np.int32),
        "start": spans[:, 0],
        "end": spans[:, 1],
        "word": np.array([number for number, _ in words], np.int32),
        "spelling": [spelling for _, spelling in words],
    }
    write_examples(folder, texts, pieces, classes, +notes)
    log.info(f"{len(examples):,} texts, {sum(counts):,} pieces")
    for what, count in (+notes).items():
        log.info(f"  {count:,} {what}")
