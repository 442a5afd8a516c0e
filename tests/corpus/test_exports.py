"""Files as other tools save them. Nothing is dropped or learned unsaid, and advice works."""

import json
import re
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from conceptgrid.cli import app
from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import Text
from conceptgrid.errors import InputError
from tests.corpus.writers import read, table, tagged

TEXTS = [
    Text(f"Lamp {n} was {['bad', 'good, really'][n % 2]}", ["neg", "pos"][n % 2]) for n in range(30)
]
ROWS = [(n, text.text, text.label) for n, text in enumerate(TEXTS)]
SENTENCES = [tagged("Tom/N ran/V off/P"), tagged("It/R fell/V ./S"), tagged("We/R sat/V up/P")]
WORDS = [
    (n, at + 1, word, tag)
    for n, sentence in enumerate(SENTENCES)
    for at, (word, tag) in enumerate(zip(sentence.words, sentence.tags, strict=True))
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def json_lines(name, rows):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def texts(data=None, **keys):
    """All of a task's texts, and its warnings."""
    splits = tasks.read_texts(Task(data=data, **keys), 0)
    return {*splits.train, *splits.validation, *splits.test}, " ".join(splits.warnings)


def sentences(data, **keys):
    splits = tasks.read_sentences(Task(data=data, split="all", **keys), 0)
    return splits.train, " ".join(splits.warnings)


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *arguments], catch_exceptions=False).output


@pytest.mark.parametrize(
    ("header", "cells", "keys"),
    [
        ("sent_id,text,pos", (0, 2, 3), {}),
        ("sent_id,text,pos", (0, 2, 3), {"text": "text", "labels": "pos"}),
        ("sent_id,word,pos", (0, 2, 3), {"text": 2}),
        ("sentence,orth,pos", (0, 2, 3), {}),
        ("Satz,Wort,Art", (0, 2, 3), {}),
        ("Satz,Wort,Art", (0, 2, 3), {"text": "Wort", "labels": "Art"}),
        ("i,text,tag", (1, 2, 3), {}),
        ("s,i,text,tag", (0, 1, 2, 3), {}),
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_one_word_a_row_under_any_header(header, cells, keys, separator):
    rows = [header.split(","), *([row[at] for at in cells] for row in WORDS)]
    assert sentences(write("w.csv", table(rows, separator)), **keys) == (SENTENCES, "")


def test_blank_rows_part_sentences_under_any_header():
    rows = [["text", "label"]]
    for sentence in SENTENCES:
        rows += [*zip(sentence.words, sentence.tags, strict=True), []]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("w.xlsx")
    assert sentences(write("w.csv", table(rows))) == sentences("w.xlsx") == (SENTENCES, "")


def test_a_new_document_starts_a_sentence():
    rows = [("doc_id", "sentence_id", "word", "tag"), *((n, 1, w, t) for n, _, w, t in WORDS)]
    assert sentences(write("w.csv", table(rows)))[0] == SENTENCES


def test_a_list_of_labelled_words_stays_texts_and_says_so():
    rows = [(f"word{n}", "ab"[n % 2]) for n in range(30)]
    found, warnings = texts(write("w.csv", table([("text", "label"), *rows[:9], (), *rows[9:]])))
    assert found == {Text(*row) for row in rows}
    assert "each row is read as a text of one word" in warnings


def test_a_column_of_names_beside_texts_is_not_words():
    rows = [x for n, *row in ROWS for x in [(f"u{n}", *row), *[()] * (n % 5 == 0)]]
    assert texts(write("t.csv", table([("id", "phrase", "mood"), *rows]))) == (set(TEXTS), "")


def test_a_nearly_constant_last_column_is_warned_of():
    write("w.tsv", "".join(f"{at}\t{w}\t{t}\tO\n" + "\n" * (at == 3) for _, at, w, t in WORDS))
    assert "w.tsv: the tags are read from column 4, which is nearly" in sentences("w.tsv")[1]
    assert sentences("w.tsv", labels=3) == (SENTENCES, "")


def test_cells_in_unnamed_columns_are_counted():
    rows = [(label, text, "and more" * (n == 7), "") for n, text, label in ROWS]
    found, warnings = texts(write("t.csv", table([("v1", "v2", "", ""), *rows])))
    assert found == set(TEXTS)
    assert "t.csv: cells after the last named column are not read, first on line 9" in warnings
    assert read(Path("t.csv"))[1]["rows with cells in unnamed columns (kept)"] == 1


def test_a_space_after_the_comma_does_not_make_it_part_of_the_label():
    write("t.csv", "v1, v2, \n" + "".join(f"{x}, It is lamp {n}, \n" for n, _, x in ROWS))
    assert texts("t.csv") == ({Text(f"It is lamp {n}", x) for n, _, x in ROWS}, "")


def test_labels_in_an_unnamed_last_column():
    assert texts(write("t.csv", table([("text", ""), *(x[1:] for x in ROWS)]))) == (set(TEXTS), "")


@pytest.mark.parametrize(("name", "key"), [("", "1"), ("class_id", "class_id")])
def test_labels_that_pass_for_identifiers_are_warned_of(name, key):
    write("t.csv", table([(name, "text"), *((label, text) for _, text, label in ROWS)]))
    assert f"no labels are read. To use a column, set `labels: {key}`" in sentences("t.csv")[1]
    assert texts("t.csv", labels=key) == (set(TEXTS), "")


def test_a_second_column_of_text_is_warned_of_even_once_text_is_set():
    rows = [{"first": t, "second": f"Is it lamp {n}?", "label": x} for n, t, x in ROWS]
    with pytest.raises(InputError, match=r"Set `text` to one of: first, second\. Two make a pair"):
        texts(json_lines("t.jsonl", rows))
    found, warnings = texts("t.jsonl", text="first")
    assert found == set(TEXTS)
    assert "t.jsonl: the column 'second' also holds text, but only 'first' is read" in warnings
    assert "Warning: t.jsonl: the column 'second'" in inspect("t.jsonl", "--text", "first")


PANDAS = {
    "csv": lambda frame: frame.to_csv("t"),
    "csv saved thrice": lambda frame: (
        frame.set_axis(["phrase", "mood"], axis=1)
        .reset_index(names="Unnamed: 0")
        .reset_index(names="Unnamed: 0.1")
        .to_csv("t")
    ),
    "csv with no names": lambda frame: frame.set_axis([0, 1], axis=1).to_csv("t"),
    "csv with no names or index": lambda x: x.set_axis([0, 1], axis=1).to_csv("t", index=False),
    "feather": lambda frame: frame.to_feather("t"),
    "parquet": lambda frame: frame.sample(frac=1, random_state=0).to_parquet("t"),
    "lists": lambda frame: write("t", json.dumps(frame.to_dict("list"))),
    **{
        orient: lambda frame, orient=orient: frame.to_json("t", orient=orient)
        for orient in ("columns", "index", "split", "table", "records")
    },
}


@pytest.mark.parametrize("how", PANDAS)
def test_tables_as_pandas_saves_them(how):
    PANDAS[how](pd.DataFrame([row[1:] for row in ROWS], columns=["text", "label"]))
    assert texts("t") == (set(TEXTS), "")


def test_a_pickle_is_named():
    pd.DataFrame(ROWS).to_pickle("t")
    with pytest.raises(InputError, match="is a Python pickle"):
        texts("t")


@pytest.mark.parametrize(
    "text",
    [
        '"text" "label"\n"1" "A \\"fine\\" film" "pos"\n"2" "Dull, long" "neg"\n',
        '"text"\t"label"\n"1"\t"A \\"fine\\" film"\t"pos"\n"2"\t"Dull, long"\t"neg"\n',
        '"text","label"\n"1","A \\"fine\\" film","pos"\n"2","Dull, long","neg"\n',
        'text\tlabel\n1\tA "fine" film\tpos\n2\tDull, long\tneg\n',
        '"";"text";"label"\n"1";"A ""fine"" film";"pos"\n"2";"Dull, long";"neg"\n',
    ],
)
def test_tables_as_r_saves_them(text):
    expected = [Text('A "fine" film', "pos"), Text("Dull, long", "neg")]
    assert read(Path(write("t", text)))[0] == expected


# Each gives a row from a text and its labels, of which there may be none.
TOOLS = {
    "doccano": lambda text, labels: {"id": 1, "text": text, "label": labels, "Comments": []},
    "Label Studio": lambda text, labels: {
        "id": 1,
        "annotations": [{"id": 1, "result": [{"value": {"choices": [x]}}]} for x in labels * 2],
        "predictions": [{"result": [{"value": {"choices": ["pos"]}}]}],
        "data": {"text": text},
    },
    "Label Studio's JSON-MIN": lambda text, labels: (
        {"text": text, "annotator": 1} | dict(zip(["sentiment"], labels, strict=False))
    ),
    "Prodigy": lambda text, labels: {
        "text": text,
        "_task_hash": len(text),
        "options": [{"id": "pos", "text": "pos"}, {"id": "neg", "text": "neg"}],
        "accept": labels or ["pos"],
        "answer": "accept" if labels else "ignore",
    },
    "Argilla": lambda text, labels: {
        "fields": {"text": text},
        "suggestions": {"label": {"value": "pos"}},
        "responses": {"label": [{"value": x, "user_id": "a"} for x in labels]},
        "status": "completed",
    },
    "Argilla, flat": lambda text, labels: (
        {"text": text, "label.responses": labels, "label.suggestion": "pos", "status": "completed"}
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_exports_of_labelling_tools(tool):
    rows = [TOOLS[tool](text, [label]) for _, text, label in ROWS] + [TOOLS[tool]("Not done", [])]
    found, warnings = texts(write("t.json", json.dumps(rows)))
    assert (found, warnings) == (set(TEXTS), "t.json: texts with no label are left out: 1.")


def test_prodigys_rejections_are_not_learned_as_its_proposal():
    answers = {"pos": "accept", "neg": "reject"}
    rows = [{"text": t, "_task_hash": n, "label": "pos", "answer": answers[x]} for n, t, x in ROWS]
    json_lines("t.jsonl", [*rows, rows[0] | {"text": "Who knows", "answer": "ignore"}])
    assert "set `labels: answer`" in inspect("t.jsonl")
    assert {text.label for text in read(Path("t.jsonl"))[0]} == {"pos"}
    assert texts("t.jsonl", labels="answer")[0] == {Text(t, answers[x]) for _, t, x in ROWS}


def test_a_nested_field_is_offered_by_its_dotted_name():
    json_lines("t.jsonl", [{"text": text, "meta": {"mood": label}} for _, text, label in ROWS])
    with pytest.raises(InputError, match=r"Set `labels` to one of: meta\.mood\."):
        texts("t.jsonl")
    assert texts("t.jsonl", labels="meta.mood") == (set(TEXTS), "")


@pytest.mark.parametrize(
    "row",
    [
        {"text": "Tom ran off", "label": [[0, 3, "PER"]]},
        {"text": "Tom ran", "label": [[0, 3, "PER"], [4, 7, "ACT"]]},
        {"text": "Tom ran off", "spans": [{"start": 0, "end": 3, "label": "PER"}]},
    ],
)
def test_spans_are_refused_as_such(row):
    with pytest.raises(InputError, match="Spans and other objects are not read"):
        read(Path(json_lines("t.jsonl", [row] * 3)))


def test_labels_that_start_late():
    rows = [{"text": f"No label {n}"} for n in range(600)]
    json_lines("t.jsonl", rows + [{"text": text, "mood": label} for _, text, label in ROWS])
    assert re.search("'mood' starts only on line 601.*`labels: mood`", sentences("t.jsonl")[1])
    write(
        "t.csv", table([("text", "mood"), *((x["text"], "") for x in rows), *(x[1:] for x in ROWS)])
    )
    assert "set `labels: mood`" in sentences("t.csv")[1]
    for name in ("t.jsonl", "t.csv"):
        warning = f"{name}: texts with no label are left out: 600."
        assert texts(name, labels="mood") == (set(TEXTS), warning)


def labelled(counts):
    rows = [
        (f"Text {len(str(label))}{label} no. {n}", label)
        for label, size in counts.items()
        for n in range(size)
    ]
    return write("t.csv", table([("text", "label"), *rows]))


@pytest.mark.parametrize(
    ("counts", "suspect"),
    [
        ({"0": 30, "1": 30, "-1": 4}, "-1"),
        ({"0": 9, "1": 9, "2": 9, "-1": 9}, "-1"),
        ({"sport": 9, "art": 9, "NA": 9}, "NA"),
        ({"0": 12, "1": 12, "-1": 9}, None),
        ({"1": 30, "-1": 4}, None),
        ({"hate": 9, "spam mail": 9, "none": 9}, None),
    ],
)
def test_a_label_that_may_mean_none_is_kept_with_a_warning(counts, suspect):
    found, warnings = texts(labelled(counts))
    assert len(found) == sum(counts.values())
    assert bool(warnings) == bool(suspect) == ("Warning" in inspect("t.csv"))
    if suspect:
        assert f"t.csv: the label {suspect!r} looks like a missing value" in warnings
        same = {label: label for label in counts}
        assert texts("t.csv", label_map=same) == (found, "")
        kept = {text for text in found if text.label != suspect}
        assert texts("t.csv", label_map=same | {suspect: None}) == (kept, "")


def test_a_tag_that_may_mean_none():
    json_lines("w.jsonl", [{"tokens": ["a", "b"], "tags": [1, -100]}])
    assert "`label_map: {-100: null}`" in sentences("w.jsonl")[1]
    assert sentences("w.jsonl", label_map={-100: None}) == ([tagged("a/1 b/_")], "")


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


def test_files_named_for_splits_are_pooled_with_a_warning():
    Path("d").mkdir()
    for split in ("train", "test"):
        pq.write_table(arrow(split), f"d/{split}-00000-of-00001.parquet")
    assert "d: files named train and test are pooled" in texts("d")[1]
    assert texts({"train": "d/train-*", "test": "d/test-*"})[1] == ""


@pytest.mark.parametrize("between", [" ", "\n"])
def test_a_folder_for_each_class(between):
    reviews = {Text(f"I saw it.{between}{text}. Then I left.", label) for _, text, label in ROWS}
    for n, review in enumerate(reviews):
        write(f"d/{review.label}/{n}.txt", review.text)
    assert re.match(r"d/neg/\d+\.txt and 29 more: .*`format: documents`", sentences("d")[1])
    with pytest.raises(InputError, match="set `format: documents`"):
        texts("d")
    assert texts("d", format="documents") == (reviews, "")
    sources = [{"data": f"d/{label}", "label": label} for label in ("pos", "neg")]
    assert texts(sources=sources, format="documents") == (reviews, "")
    if between == " ":
        assert texts(sources=sources) == (reviews, "")
    else:
        assert "`format: documents`" in texts(sources=sources, split="test")[1]
    assert re.search(r"All 30 files.*neg \(15\)", inspect("d", "--format", "documents"), re.S)


def test_a_documents_folder_is_part_of_the_fingerprint():
    write("d/a/1.txt", "One")
    before = tasks.data_fingerprint(Task(data="d", format="documents"))
    Path("d/a").rename("d/b")
    assert tasks.data_fingerprint(Task(data="d", format="documents")) != before


@pytest.mark.parametrize("separator", ["@", " ", " __label__", ";", ",", " | ", "\t"])
def test_labels_at_the_end_of_the_line(separator):
    write("t.txt", "".join(f"{text}{separator}{label}\n" for _, text, label in ROWS))
    found, warnings = texts("t.txt")
    assert (found, "last word" in warnings) == (set(TEXTS), separator in (" ", " __label__"))
    assert texts("t.txt", format="label-last") == (set(TEXTS), "")


def test_unusual_labels_after_a_space_need_their_format():
    write("t.txt", "".join(f"{text} {label}ish\n" for _, text, label in ROWS))
    with pytest.raises(InputError, match=r"set `format`.*label-last"):
        texts("t.txt", labels="last")
    assert texts("t.txt", format="label-last")[0] == {Text(t, f"{x}ish") for _, t, x in ROWS}


@pytest.mark.parametrize("header", ["year,name,gender", "annotator,text,label"])
def test_a_repeated_number_does_not_turn_one_word_texts_into_sentences(header):
    first = 1990 if "year" in header else 1
    rows = "".join(f"{first + n // 10},w{n},{'fm'[n % 3 > 0]}\n" for n in range(60))
    _, text, labels = header.split(",")
    found, warnings = texts(write("t.csv", f"{header}\n{rows}"), text=text, labels=labels)
    assert len(found) == 60 and "sentence_id" in warnings


@pytest.mark.parametrize("ending", ["in 20{}9", "said @user{}", "on page {}"])
def test_plain_text_loses_no_last_word_in_silence(ending):
    path = write(
        "t.txt", "".join(f"the lamp {n} was lit {ending.format(n % 3)}\n" for n in range(60))
    )
    splits = tasks.read_sentences(Task(data=str(path)), 0)
    if "page" in ending:
        assert "`format: lines`" in splits.warnings[0]
        splits = tasks.read_sentences(Task(data=str(path), format="lines"), 0)
    assert all(len(sentence.words) >= 7 for sentence in splits.train) and not splits.warnings


def test_a_rare_minus_100_is_not_learned_in_silence():
    rows = "".join(f"It is lamp {n},{-100 if n < 7 else n % 2}\n" for n in range(140))
    assert "'-100' looks like a missing value" in texts(write("t.csv", f"text,label\n{rows}"))[1]
