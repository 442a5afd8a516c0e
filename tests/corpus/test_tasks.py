"""Whole tasks: finding files, labels, splits and fingerprints."""

import gzip
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from conceptgrid.cli import app
from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import Text
from conceptgrid.errors import InputError
from tests.corpus.saved import write
from tests.corpus.writers import table


def corpus(name="c.conll", size=100, word="w"):
    return write(name, "".join(f"{word}{n} NN B-NP\nruns VBZ _\n\n" for n in range(size)))


def reviews(name="r.csv", header=("text", "label"), **sizes):
    rows = [(f"{name} {label} {n}", label) for label, size in sizes.items() for n in range(size)]
    return write(name, table([header, *rows]))


def parts(splits):
    return [splits.train, splits.validation, splits.test]


def classes(splits):
    return [Counter(text.label for text in part) for part in parts(splits)]


def words(seed=0, **keys):
    return [[s.words for s in part] for part in parts(tasks.read_sentences(Task(**keys), seed))]


def texts(seed=0, **keys):
    return tasks.read_texts(Task(**keys), seed)


def test_one_file_is_split_by_the_seed_alone():
    split = words(data=corpus())
    assert [len(part) for part in split] == [80, 10, 10]
    assert len({sentence for part in split for sentence in part}) == 100
    assert split == words(data=corpus("other.txt"), labels=2) != words(1, data="c.conll")


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        ({"data": "c.conll", "split": "all"}, [100, 0, 0]),
        ({"data": "c.conll", "split": [50, 20, 30]}, [50, 20, 30]),
        ({"data": {"train": "c.conll"}}, [100, 0, 0]),
        ({"data": {"train": "c.conll", "test": "d.conll"}}, [100, 0, 1]),
        ({"data": {"train": "c.conll", "dev": "d.conll"}}, [100, 1, 0]),
        ({"data": "d.conll"}, [1, 0, 0]),
    ],
)
def test_sentence_splits(keys, sizes):
    corpus(), corpus("d.conll", 1, "d")
    assert [len(part) for part in words(**keys)] == sizes


def test_a_list_a_glob_and_a_folder_are_the_same_files():
    files = [corpus("d/a.conll", 2, "a"), corpus("d/b.conll", 2, "b")]
    write("d/README.md", "About"), write("d/.DS_Store", "\0")
    assert words(data=files) == words(data="d/*.conll") == words(data="d")


def test_a_folder_reads_a_parallel_pair_once():
    write("d/x.word", "a b\n"), write("d/x.label", "X Y\n")
    assert words(data="d") == [[("a", "b")], [], []]


def test_tags_are_mapped_and_unlabelled_words_counted():
    task = Task(data=corpus(size=2), labels=2, label_map={"NN": "N", "VBZ": None})
    splits = tasks.read_sentences(task, 0)
    assert splits.train[0].tags == ("N", None)
    assert splits.notes == {"unlabelled words (kept)": 2}


def test_the_words_of_texts_do_not_depend_on_labels():
    write("t.csv", "text,a,b\nIt's here.,1,\nGone!,,2\n")
    expected = [[("It", "'s", "here", "."), ("Gone", "!")], [], []]
    assert words(data="t.csv", labels="a") == words(data="t.csv", labels="b") == expected


def test_texts_are_split_by_class_whatever_the_order_of_rows():
    splits = texts(data=reviews(a=100, b=20))
    assert classes(splits) == [{"a": 80, "b": 16}, {"a": 10, "b": 2}, {"a": 10, "b": 2}]
    assert splits == texts(data=reviews(b=20, a=100)) != texts(1, data="r.csv")


def test_no_text_is_in_two_splits_and_missing_splits_come_from_train():
    reviews(a=21, b=20)
    write("test.csv", "text,label\nr.csv  a 0,a\nx y,b\nx y,b\nodd one,a\nodd one,b\n,a\n")
    splits = texts(data={"train": "r.csv", "test": "test.csv"})
    assert classes(splits) == [{"a": 18, "b": 18}, {"a": 2, "b": 2}, {"a": 1, "b": 1}]
    assert Text("r.csv  a 0", "a") in splits.test
    assert splits.notes == {
        "empty texts": 1,
        "repeated texts": 2,
        "copies of texts with conflicting labels": 2,
    }


def test_balancing_and_a_cap_keep_classes_equal_and_samples_nested():
    whole = texts(data=reviews(a=300, b=100), balance=True)
    capped = texts(data="r.csv", balance=True, max_texts=41)
    assert classes(whole) == [{"a": 80, "b": 80}, {"a": 10, "b": 10}, {"a": 10, "b": 10}]
    assert classes(capped) == [{"a": 16, "b": 16}, {"a": 2, "b": 2}, {"a": 2, "b": 2}]
    assert set(capped.train) < set(whole.train)


def test_sources_have_their_own_columns_and_maps():
    reviews("a.csv", ("post", "kind"), **{"0": 10, "1": 10, "2": 10})
    reviews("b.csv", yes=10, no=10)
    first = {"data": "a.csv", "labels": "kind", "label_map": {0: "bad", 1.0: "fine", 2: None}}
    splits = texts(sources=[first, {"data": "b.csv", "label_map": {True: "bad", False: "fine"}}])
    assert classes(splits)[0] == {"bad": 16, "fine": 16}
    assert splits.notes == {"texts labelled '2', which label_map leaves out": 10}


def test_keywords_with_negatives_from_elsewhere_and_a_test_without_them():
    write("book.txt", "".join(f"My Cat is {n}.\nShe purrs at {n}.\n" for n in range(10)))
    write("news.txt", "".join(f"They catch {n}.\n" for n in range(10)) + "Cats vote.\n")
    keys = {"contains": ["cat", "cats"]}
    assert classes(texts(data="book.txt", **keys))[0] == {"cat": 8, "no cat": 8}
    sources = [
        {"data": "book.txt", "keep": "with-keyword"},
        {"data": "news.txt", "keep": "without-keyword"},
    ]
    task = Task(sources=sources, **keys)
    kinds = {(text.text[:4], text.label) for text in tasks.read_texts(task, 0).train}
    assert kinds == {("My C", "cat"), ("They", "no cat")}
    assert tasks.keyword_spans(task, Text("My Cat is", "cat")) == [(3, 6)]
    assert tasks.positive_label(task, ["no cat", "cat"]) == "cat"
    held = texts(data="book.txt", keep="without-keyword", label="cat", split="test", **keys)
    assert classes(held) == [{}, {}, {"cat": 10}]
    assert all("purrs" in text.text for text in held.test)


def test_one_of_takes_texts_with_exactly_one_of_the_words():
    lines = [f"The {animal} is {n}." for animal in ("Cat", "dog") for n in range(10)]
    write("t.txt", "\n".join([*lines, "The cat and the dog.", "Nothing."]))
    given = texts(data="t.txt", one_of=["cat", "dog"])
    assert classes(given)[0] == {"cat": 8, "dog": 8}
    assert set(given.notes.values()) == {1}
    # "the" and "is" are more common, but never stand alone.
    assert texts(data="t.txt", one_of=2) == given


@pytest.mark.parametrize(
    ("sizes", "keys", "message"),
    [
        ({"a": 9}, {}, "r.csv: holds the single class 'a'"),
        ({"a": 9, "b": 2}, {}, "the class 'b' is too small to split: it has 2 distinct texts"),
        ({"0": 9, "1": 9, "NA": 9}, {}, "the label 'NA' looks like a missing value"),
        ({"a": 9, "A": 9}, {}, "the labels 'A' and 'a' look like one class"),
        ({"a": 9, "b": 9}, {"label_map": {"a": 1}}, "the label 'b' is not in `label_map`"),
        ({"a": 9, "b": 9}, {"max_texts": 3}, "Raise it to 6"),
        ({"a": 9, "b": 9}, {"min_words": 9}, "Skipped: 18 texts of fewer than 9 words"),
        ({"a": 9, "b": 9}, {"one_of": ["a", "z"]}, "no text holds 'z'"),
        ({"a": 9}, {"data": "missing.csv"}, "missing.csv: no such file"),
        ({"a": 9}, {"data": "*.tsv"}, "no file matches"),
        ({"a": 9}, {"data": "ud-english-etw"}, "Did you mean 'ud-english-ewt'?"),
        ({"a": 9}, {"data": {"train": "r.csv", "test": "./r.csv"}}, "in both train and test"),
    ],
)
def test_unusable_data_is_named(sizes, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        texts(**{"data": reviews(**sizes), **keys})


def test_files_of_two_kinds_are_refused():
    with pytest.raises(InputError, match=r"c\.conll has tagged words and t\.txt has no labels"):
        words(data=[corpus(), write("t.txt", "Plain words.")])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"data": None}, "give either 'data' or 'sources'"),
        ({"data": {"trian": "a"}}, "Did you mean 'train'?"),
        ({"format": "conll-u"}, "Did you mean 'conllu'?"),
        ({"encoding": "hex"}, "unknown encoding"),
        ({"split": [0.5, 0.1, 0.1]}, "three shares that sum to 1"),
        ({"keep": "with-keyword"}, "needs the keywords"),
        ({"contains": "cat", "labels": "x"}, "Keep one of them"),
    ],
)
def test_keys_that_cannot_work_are_refused(keys, message):
    with pytest.raises(ValidationError, match=re.escape(message)) as caught:
        Task(**{"data": "a", **keys})
    assert caught.value.error_count() == 1


def test_kind_and_label_name():
    cases = [
        ({"data": corpus()}, ("words", "column-3")),
        ({"data": reviews(header=("text", "Mood"), a=2)}, ("texts", "Mood")),
        ({"data": write("t.txt", "Plain words.")}, ("plain", "none")),
        ({"data": "t.txt", "contains": "cat"}, ("texts", "keyword")),
        ({"data": "ud-english-ewt", "labels": "xpos"}, ("words", "xpos")),
    ]
    for keys, expected in cases:
        assert (tasks.task_kind(Task(**keys)), tasks.label_name(Task(**keys))) == expected


def test_the_fingerprint_follows_content_and_settings_but_not_paths():
    def fingerprint(data, **keys):
        return tasks.data_fingerprint(Task(data=data, **keys))

    first = fingerprint(corpus())
    Path("moved.gz").write_bytes(gzip.compress(Path("c.conll").read_bytes()))
    assert fingerprint("moved.gz", align_with="casing") == first
    write("x.word", "a\n")
    others = [fingerprint("c.conll", labels=2), fingerprint({"train": "c.conll"})]
    others += [fingerprint(corpus(word="other")), fingerprint("ud-english-ewt")]
    others += [fingerprint(write("x.label", tag)) for tag in ("X", "YY")]
    assert len({first, *others}) == 7
    with pytest.raises(InputError, match="no such file"):
        fingerprint("gone.txt")


def test_importing_tasks_loads_no_heavy_library():
    code = "import sys, conceptgrid.corpus.tasks; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "sklearn", "torch", "pyarrow", "pooch", "openpyxl"} & set(loaded)


def test_inspect_describes_a_file_or_prints_its_records():
    def run(*arguments):
        return CliRunner().invoke(app, ["inspect", *arguments], catch_exceptions=False).stdout

    assert re.search(r"columns.*sentences +3 .*words +6\n.*unlabelled 3", run(corpus(size=3)), re.S)
    first = run("c.conll", "--records", "--labels", "2").splitlines()[0]
    assert json.loads(first) == {"words": ["w0", "runs"], "tags": ["NN", "VBZ"]}
    assert json.loads(run(reviews(a=1), "--records")) == {"text": "r.csv a 0", "label": "a"}
