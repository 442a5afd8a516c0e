"""The sentences to tune on, and labelled texts as sentences whose words carry their label."""

from collections import defaultdict
from dataclasses import replace

from conceptgrid.corpus import tasks, texts
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import read_part
from conceptgrid.corpus.records import SPLITS, Notes, Sentence, Splits
from conceptgrid.corpus.segmenting import split_words
from conceptgrid.corpus.splits import groups
from conceptgrid.corpus.splits.sentence_splits import draw_families


def with_text_labels(task: Task, seed: int) -> Splits[Sentence]:
    """The sentences that concepts come from. One with no label, or with two, stays unlabelled."""
    labels, notes = defaultdict(set), Notes()
    for found in texts.labelled_texts(task, notes):
        labels[found.text.text].add(found.text.label)

    def labelled(sentence: Sentence) -> Sentence:
        own = labels[texts.text_of(sentence)]
        label = min(own) if len(own) == 1 else None
        return replace(sentence, tags=(label,) * len(sentence.words))

    splits = tasks.read_sentences(task, seed)
    train, validation, test = (list(map(labelled, getattr(splits, split))) for split in SPLITS)
    warnings = tuple(dict.fromkeys(splits.warnings + notes.warnings))
    return Splits(train, validation, test, splits.notes, warnings)


def for_classifying(task: Task, seed: int) -> Splits[Sentence]:
    """The texts in the splits that probes use too: stratified, and with no text in two of them."""
    splits = tasks.read_texts(task, seed)
    parts, warnings = [splits.train, splits.validation, splits.test], splits.warnings
    if not splits.validation and any(text.group for text in splits.train):
        parts[:2] = groups.set_aside(splits.train, seed)  # Tuning would not know the groups.
    if any(text.whole for text in splits.train):
        warnings += (
            f"{texts.describe(task)}: a model is tuned on the words alone: without a chat "
            "template, the turns before a reply, or a pair's separator. To have those, name a "
            "checkpoint of your own under the model's `tuned`.",
        )
    train, validation, test = (
        [_all_tagged(tuple(split_words(read_part(text.content))), text.label) for text in part]
        for part in parts
    )
    return Splits(train, validation, test, splits.notes, warnings)


def for_tagging(task: Task, seed: int) -> Splits[Sentence]:
    """Tagged sentences. Without a validation split, whole families are set aside as one.

    Where every sentence stands alone, tuning sets some aside by itself.
    """
    splits = tasks.read_sentences(task, seed)
    if any(any(sentence.tags) for sentence in splits.validation):
        return splits
    if parts := draw_families(task, splits.train, {"validation": 0.1}, seed, splits.together):
        return replace(splits, train=parts[0], validation=parts[1])
    return splits


def _all_tagged(words: tuple[str, ...], label: str | None) -> Sentence:
    return Sentence(words, (label,) * len(words))
