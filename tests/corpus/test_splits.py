"""What concepts cluster is never what a classifier is scored on."""

from pathlib import Path

import pytest

from conceptgrid.corpus import tasks, text_words
from conceptgrid.corpus.config import Relabelled, Task
from conceptgrid.corpus.records import SPLITS
from conceptgrid.errors import InputError
from tests.corpus.test_named import REAL, real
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


@pytest.mark.parametrize("given", ["validation", "test"])
def test_no_text_that_probes_are_tested_on_is_clustered_beside_given_splits(given):
    task = Task(data={"train": write(ROWS[:70]), given: write(ROWS[70:], "held.csv")})
    train, validation, test = texts_of(tasks.read_sentences(task, 0))
    assert test and test == texts_of(tasks.read_texts(task, 0))[2]
    assert len(train | validation | test) == 90 and not train & test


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


FORMS = (str, str.lower, lambda text: f"«{text[:-1]}!»")
# As release 9c88e73 draws them from ROWS.
TEXTS_IN_TEST = [5, 12, 21, 36, 49, 62, 64, 77, 80]
SENTENCES_IN_TEST = [7, 14, 15, 20, 29, 30, 42, 45, 88]
COPIES = [(form(text), *labels) for text, *labels in ROWS for form in FORMS]


def numbers_of(splits):
    return [{w for words in part for w in words if w.isdigit()} for part in words_of(splits)]


def apart(parts):
    return sum(map(len, parts)) == len(set().union(*parts))


def tagged(name, texts):
    lines = ("".join(f"{word} X\n" for word in text.split()) + "\n" for text in texts)
    Path(name).write_text("".join(lines), encoding="utf-8")
    return name


def test_near_copies_stay_in_one_split_for_probes_concepts_and_tuning():
    task = Task(data=write([*COPIES, *((f"{text}!!", "", "") for text, *_ in ROWS)]))
    splits = tasks.read_texts(task, 0)
    numbers = [{text.split()[2] for text in part} for part in texts_of(splits)]
    assert list(map(len, numbers)) == [72, 9, 9] and apart(numbers)
    for read in (tasks.read_sentences, text_words.with_text_labels, text_words.for_classifying):
        assert numbers_of(read(task, 0)) == numbers
    assert not apart(numbers_of(tasks.read_sentences(Task(data="t.csv", near_copies="ignore"), 0)))
    tuned_on = numbers_of(text_words.for_classifying(Task(data="t.csv", split="all"), 0))
    assert list(map(len, tuned_on)) == [81, 9, 0]


def test_near_copies_among_tagged_sentences_stay_in_one_split():
    data = tagged("t.conll", [text for text, *_ in COPIES])
    assert list(map(len, numbers_of(tasks.read_sentences(Task(data=data), 0)))) == [72, 9, 9]
    tuned_on = numbers_of(text_words.for_tagging(Task(data=data, split="all"), 0))
    assert list(map(len, tuned_on)) == [81, 9, 0]


def test_data_without_near_copies_is_drawn_row_by_row():
    """Stored results are named by their texts, so they are only reused while this holds."""
    texts = tasks.read_texts(Task(data=write(ROWS)), 0)
    assert texts == tasks.read_texts(Task(data="t.csv", near_copies="ignore"), 0)
    assert sorted(int(text.text.split()[2]) for text in texts.test) == TEXTS_IN_TEST
    task = Task(data=tagged("t.conll", [text for text, *_ in ROWS]))
    assert sorted(map(int, numbers_of(tasks.read_sentences(task, 0))[2])) == SENTENCES_IN_TEST
    assert not text_words.for_tagging(Task(data="t.conll", split="all"), 0).validation


def test_training_texts_that_are_in_a_given_test_split_are_left_out_and_counted():
    test = write([(text.upper(), *labels) for text, *labels in ROWS[:10]], "test.csv")
    task = Task(data={"train": write(ROWS), "test": test})
    for read in (tasks.read_sentences, text_words.for_classifying):
        numbers = numbers_of(splits := read(task, 0))
        assert apart(numbers) and len(numbers[2]) == 10 and sum(map(len, numbers)) == 90
        assert splits.notes == {
            "train texts with a near copy, prompt or group in a later split": 10
        }
        assert splits.warnings[0].endswith("are left out: 10 of 90.")
    with pytest.raises(InputError, match="every text of the train split is a near copy"):
        tasks.read_texts(Task(data={"train": write(ROWS[:10]), "test": test}), 0)


@pytest.mark.parametrize(("repeated", "left"), [(1, 60), (10, 50)])
def test_a_tagged_corpus_keeps_its_own_splits_unless_they_leak_much(repeated, left):
    texts = [text for text, *_ in ROWS]
    data = {
        "train": tagged("a.conll", texts[:60]),
        "test": tagged("b.conll", texts[60 - repeated :]),
    }
    splits = tasks.read_sentences(Task(data=data), 0)
    assert (len(splits.train), len(splits.test)) == (left, 30 + repeated)
    assert list(splits.notes.values()) == [repeated]


def test_windows_over_one_text_have_no_honest_split():
    words = [f"w{n}" for n in range(300)]
    rows = [(" ".join(words[n : n + 20]), "ab"[n % 2], "") for n in range(0, 280, 5)]
    for read in (tasks.read_texts, tasks.read_sentences):
        with pytest.raises(InputError, match=r"into 1 group, .*`near_copies: ignore`"):
            read(Task(data=write(rows)), 0)


def test_sources_that_are_nearly_parallel_are_refused():
    sizes = {"en": 30, "de": 29}
    sources = [
        {"name": name, "data": tagged(f"{name}.conll", [f"{name} {n}" for n in range(size)])}
        for name, size in sizes.items()
    ]
    with pytest.raises(InputError, match=r"\(en: 30, de: 29\).*`parallel: false`"):
        tasks.read_sentences(Task(sources=sources), 0)
    for keys in ({"parallel": False}, {"split": "all"}):
        assert sum(map(len, words_of(tasks.read_sentences(Task(sources=sources, **keys), 0)))) == 59


@real
def test_no_longer_test_phrase_of_sst2_glue_stands_within_a_training_text(monkeypatch):
    monkeypatch.setenv("CONCEPTGRID_DATA", str(REAL))
    splits = tasks.read_texts(Task(data="sst2-glue"), 0)
    train = " \n ".join(text.text for text in splits.train)
    longer = [text.text for text in splits.test if sum(map(str.isalpha, text.text.split())) > 5]
    assert len(longer) > 2000 and not any(f" {text} " in train for text in longer[:500])
