"""Data sets of several files: as Hugging Face saves them, or with a folder for each class."""

import json
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import SPLITS, Text
from conceptgrid.errors import InputError
from tests.corpus.saved import ROWS, TEXTS, inspect, json_lines, labelled, sentences, texts, write


def arrow(split, hidden=False):
    """A table as Hugging Face `datasets` holds it."""
    features = {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}
    rows = [{"text": f"{t} in {split}", "label": -1 if hidden else n % 2} for n, t, _ in ROWS]
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.Table.from_pylist(rows, metadata=metadata)


def save_to_disk(folder, data):
    names = ["data-00000-of-00002.arrow", "data-00001-of-00002.arrow"]
    write(f"{folder}/state.json", json.dumps({"_data_files": [{"filename": x} for x in names]}))
    write(f"{folder}/dataset_info.json", "{}")
    for name, part in zip(
        [*names, "cache-1.arrow"], [data[:9], data[9:], arrow("old")], strict=True
    ):
        with pa.ipc.new_stream(f"{folder}/{name}", data.schema) as stream:
            stream.write_table(part)


def in_split(split):
    return {Text(f"{text.text} in {split}", text.label) for text in TEXTS}


def test_a_saved_dataset_gives_its_own_shards_with_class_names():
    save_to_disk("d", arrow("train"))
    assert texts("d") == (in_split("train"), "")
    Path("d/data-00001-of-00002.arrow").unlink()
    with pytest.raises(InputError, match=r"00002\.arrow: no such file"):
        texts("d")


def test_a_saved_dataset_dict_keeps_its_splits():
    names = ["test", "unsupervised", "train", "validation"]
    write("d/dataset_dict.json", json.dumps({"splits": names}))
    for name in names:
        save_to_disk(f"d/{name}", arrow(name, hidden=name == "test"))
    splits = tasks.read_texts(Task(data="d"), 0)
    assert set(splits.validation) == in_split("validation")
    assert splits.test and {*splits.train, *splits.test} == in_split("train")
    assert "not unsupervised" in splits.warnings[0] and "test split" in splits.warnings[1]
    other = tasks.read_texts(Task(data={"train": "d", "test": "d/unsupervised"}), 0)
    assert (set(other.test), other.warnings) == (in_split("unsupervised"), ())


SAVE = {
    "parquet": pq.write_table,
    "jsonl": lambda data, name: json_lines(name, data.to_pylist()),
    "csv": lambda data, name: data.to_pandas().to_csv(name, index=False),
}


@pytest.mark.parametrize("form", SAVE)
@pytest.mark.parametrize("column", [True, False])
def test_hidden_test_labels_are_as_if_test_were_left_out(form, column):
    hidden = arrow("test", hidden=True)
    SAVE[form](arrow("train"), "train"), SAVE[form](arrow("dev"), "dev")
    SAVE[form](hidden if column else hidden.select(["text"]), f"test.{form}")
    data = {"train": "train", "dev": "dev"}
    splits = tasks.read_texts(Task(data=data | {"test": f"test.{form}"}), 0)
    expected = tasks.read_texts(Task(data=data), 0)
    assert (splits.train, splits.test) == (expected.train, expected.test)
    assert f"test.{form}: all 30 texts of the test split are unlabelled" in splits.warnings[0]
    if not column:
        with pytest.raises(InputError, match="If its labels are hidden, leave `test` out"):
            texts(data | {"test": f"test.{form}"}, labels="label")


def test_a_test_file_of_a_real_class_minus_one_is_kept():
    write("test.csv", "text,label\nSo very bad,-1\n")
    splits = tasks.read_texts(Task(data={"train": labelled({1: 9, -1: 9}), "test": "test.csv"}), 0)
    assert (splits.test, splits.warnings) == ([Text("So very bad", "-1")], ())


@pytest.mark.parametrize(
    ("names", "data"),
    [
        (["train-00000-of-00002", "validation-00000-of-00001", "test-00000-of-00001"], "d"),
        (["my_train.csv", "my_dev.csv", "my_test.csv"], "d/*.csv"),
        (["train/a.csv", "valid/a.csv", "test/train-like.csv"], "d"),
        (["traindata.csv", "eval.csv", "holdout.csv"], "d"),
        (["eng.train", "eng.testa", "eng.testb"], "d"),
        (["TrainData", "EvalData", "TestData"], ["d/TestData", "d/TrainData", "d/EvalData"]),
    ],
)
def test_files_named_for_splits_are_those_splits(names, data):
    for name, split in zip(names, SPLITS, strict=True):
        rows = (f"{split} {split[::-1]} {n},{n % 2}\n" for n in range(10))
        write(f"d/{name}", "text,label\n" + "".join(rows))
    for splits in (tasks.read_texts(Task(data=data), 0), tasks.read_sentences(Task(data=data), 0)):
        for split in SPLITS:
            assert [x.text.split()[0] for x in getattr(splits, split)] == [split] * 10
        assert not splits.warnings


def test_a_file_of_no_split_beside_named_ones_is_refused():
    for name in ("train", "test", "extra"):
        write(f"test-data/{name}.txt", "A cat sat.\n")
    with pytest.raises(InputError, match=r"extra\.txt: it is unclear which split.*`data: "):
        sentences("test-data")
    assert len(sentences(None, sources=list(map(str, Path("test-data").iterdir())))[0]) == 3
    Path("test-data/test.txt").unlink()
    assert len(sentences("test-data")[0]) == 2


def test_metadata_is_not_data():
    write("d/reviews.txt", "A cat sat.\n")
    for name in ("dataset_info.json", "CITATION.cff", "TAGSET.md", "load.py", "__MACOSX/a.txt"):
        write(f"d/{name}", "Not data.\n")
    assert sentences("d") == sentences("d/reviews.txt")
    write("d/metadata.csv", "text\nNot data.\n"), write("d/labels.txt", "pos\nneg\n")
    found, warnings = sentences("d")
    assert len(found) == 1 and "not read: labels.txt, metadata.csv" in warnings
    write("d/train_labels.txt", "0\n1\n")
    assert sentences("d")[0] == found
    write("alone/metadata.csv", "text\nThis is data.\n")
    assert sentences("alone")[0][0].text == "This is data."
    write("e/AUTHORS.csv", "text\nThis is data.\n"), write("e/requirements.txt", "numpy\n")
    assert sentences("e") == sentences("alone")


@pytest.mark.parametrize("between", [" ", "\n"])
def test_a_folder_for_each_class(between):
    reviews = {Text(f"I saw it.{between}{text}. Then I left.", label) for _, text, label in ROWS}
    for n, review in enumerate(reviews):
        write(f"d/{review.label}/{n}.txt", review.text)
    for reading in (sentences, texts, inspect):
        with pytest.raises(InputError, match="set `format: documents`"):
            reading("d")
    assert len(sentences("d", format="prose")[0]) == 90
    assert texts("d", format="documents") == (reviews, "")
    sources = [{"data": f"d/{label}", "label": label} for label in ("pos", "neg")]
    assert texts(sources=sources, format="documents") == (reviews, "")
    if between == " ":
        assert texts(sources=sources) == (reviews, "")
    else:
        with pytest.raises(InputError, match="set `format: documents`"):
            texts(sources=sources)
    assert re.search(r"All 30 files.*neg \(15\)", inspect("d", "--format", "documents"), re.S)


def test_a_documents_folder_is_part_of_the_fingerprint():
    write("d/a/1.txt", "One")
    before = tasks.data_fingerprint(Task(data="d", format="documents"))
    Path("d/a").rename("d/b")
    assert tasks.data_fingerprint(Task(data="d", format="documents")) != before
