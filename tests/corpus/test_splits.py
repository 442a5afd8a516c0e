"""What concepts cluster is never what a classifier is scored on."""

from pathlib import Path

import pytest

from conceptgrid.corpus import tasks, text_words
from conceptgrid.corpus.config import Relabelled, Task
from conceptgrid.corpus.records import SPLITS
from conceptgrid.corpus.segmenting import bare
from tests.corpus.writers import table

ROWS = [
    (f"The {['cat', 'dog'][n % 2]} {n} sat.", "ab"[n % 3 > 0], "xy"[n % 5 > 1]) for n in range(90)
]


def write(rows, name="t.csv"):
    Path(name).write_text(table([("text", "label", "other"), *rows]), encoding="utf-8")
    return name


def texts_of(splits):
    return [{record.text for record in getattr(splits, split)} for split in SPLITS]


def words_of(splits):
    return [[sentence.words for sentence in getattr(splits, split)] for split in SPLITS]


@pytest.mark.parametrize("keys", [{}, {"contains": "cat"}, {"split": [0.5, 0.3, 0.2]}])
def test_concepts_use_the_classifiers_splits(keys):
    task = Task(data=write(ROWS), **keys)
    sentences = tasks.read_sentences(task, 3)
    assert texts_of(sentences) == texts_of(tasks.read_texts(task, 3))
    assert words_of(text_words.with_text_labels(task, 3)) == words_of(sentences)
    tuned_on = words_of(text_words.for_classifying(task, 3))
    assert list(map(sorted, tuned_on)) == list(map(sorted, words_of(sentences)))


def test_copies_follow_their_text_and_unused_texts_are_clustered():
    copies = [(text.replace(" ", "  "), *labels) for text, *labels in ROWS]
    task = Task(data=write([*ROWS, *copies, ("No label.", "", "")]))
    train, *held = words_of(tasks.read_sentences(task, 0))
    assert ("No", "label", ".") in train
    assert not set(train) & {*held[0], *held[1]}
    capped = Task(data="t.csv", balance=True, max_texts=30)
    assert words_of(tasks.read_sentences(capped, 0)) == [train, *held]
    assert set(words_of(text_words.for_classifying(capped, 0))[2]) < set(held[1])


def test_another_column_of_labels_is_aligned_on_the_same_words():
    task = Task(data=write(ROWS))
    other, alone = Relabelled.of(task, "other"), Task(data="t.csv", labels="other")
    splits = text_words.with_text_labels(other, 0)
    assert words_of(splits) == words_of(tasks.read_sentences(task, 0))
    assert words_of(splits) != words_of(tasks.read_sentences(alone, 0))
    assert {tag for sentence in splits.train for tag in sentence.tags} == {"x", "y"}
    assert tasks.data_fingerprint(other) != tasks.data_fingerprint(alone)


def test_labels_that_no_classifier_could_use_do_not_stop_concepts():
    task = Task(data=write([(text, "a", "") for text, *_ in ROWS]))
    assert list(map(len, words_of(tasks.read_sentences(task, 0)))) == [72, 9, 9]


def test_texts_that_differ_in_case_and_punctuation_are_counted():
    forms = (str, str.lower, lambda text: f"«{text[:-1]}!»")
    task = Task(data=write([(form(text), *labels) for text, *labels in ROWS for form in forms]))
    splits = tasks.read_texts(task, 0)
    numbers = {text.text.split()[2] for text in splits.train}
    twins = sum(text.text.split()[2] in numbers for text in splits.validation + splits.test)
    (warning,) = splits.warnings
    assert warning.startswith(f"t.csv: {twins} of 54 validation and test texts differ") and twins
    for read in (tasks.read_sentences, text_words.with_text_labels, text_words.for_classifying):
        assert read(task, 0).warnings == splits.warnings
    assert tasks.read_texts(Task(data=write(ROWS)), 0).warnings == ()


def test_only_case_punctuation_and_spaces_are_set_aside():
    assert bare("It ISN'T.") == bare("it is n’t…") == "itisnt"
    assert len({bare(text) for text in ("ok 😀", "ok 😡", "$5", "5", "की", "का")}) == 6
