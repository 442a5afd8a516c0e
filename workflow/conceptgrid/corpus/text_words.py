"""Reads the records to tune on, and labelled texts as records whose words carry their label."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from conceptgrid.corpus import passages, tasks, texts
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import Conversation, read_part
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.corpus.records import SPLITS, Notes, Sentence, Splits, Text
from conceptgrid.corpus.splits import groups
from conceptgrid.corpus.splits.sentence_splits import draw_families


def labels_by_text(found: Iterable[texts.SourceText]) -> dict[str, str]:
    """Return the label of each text that has exactly one."""
    labels = defaultdict(set)
    for each in found:
        labels[each.text.text].add(each.text.label)
    return {text: min(own) for text, own in labels.items() if len(own) == 1}


def with_text_labels(task: Task, seed: int) -> Splits[Sentence]:
    """Label the texts that concepts come from. One with no label, or two, stays unlabelled."""
    labels = labels_by_text(texts.labelled_texts(task, notes := Notes()))

    def labelled(sentence: Sentence) -> Sentence:
        label = labels.get(texts.text_of(sentence))
        return replace(sentence, tags=(label,) * len(sentence.words), label=label)

    splits = tasks.read_sentences(task, seed)
    train, validation, test = (list(map(labelled, getattr(splits, split))) for split in SPLITS)
    warnings = tuple(dict.fromkeys(splits.warnings + notes.warnings))
    return Splits(train, validation, test, splits.notes, warnings)


def for_classifying(task: Task, seed: int) -> Splits[Sentence]:
    """Read the texts as passages, in the stratified splits that probes use too."""
    splits = tasks.read_texts(task, seed)
    parts = [splits.train, splits.validation, splits.test]
    if not splits.validation and any(text.group for text in splits.train):
        parts[:2] = groups.set_aside(splits.train, seed)  # Tuning would not know the groups.
    train, validation, test = (list(map(_as_passage, part)) for part in parts)
    return Splits(train, validation, test, splits.notes, splits.warnings)


def for_tagging(task: Task, seed: int) -> Splits[Sentence]:
    """Read tagged sentences. Without a validation split, whole families are set aside as one.

    Where every sentence stands alone, tuning sets some aside by itself.
    """
    splits = tasks.read_sentences(task, seed)
    if any(any(sentence.tags) for sentence in splits.validation):
        return splits
    if parts := draw_families(task, splits.train, {"validation": 0.1}, seed, splits.together):
        return replace(splits, train=parts[0], validation=parts[1])
    return splits


def _as_passage(text: Text) -> Sentence:
    words = tuple(split_words(read_part(text.content)))
    tags = (text.label,) * len(words)
    record = passages.own(Sentence(words, tags, text.text, whole=text.whole, label=text.label))
    if not words and isinstance(text.whole, Conversation):
        # The reply only calls a tool. Without any row, a table would lose the conversation.
        return passages.with_roles(record, {turn.role for turn in text.whole.turns})
    return record
