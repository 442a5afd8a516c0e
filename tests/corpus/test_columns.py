"""Which part of a row is the text and which the label. Nothing is dropped unsaid."""

import re
from pathlib import Path

import openpyxl
import pytest

from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import Text
from conceptgrid.errors import InputError
from tests.corpus.saved import ROWS, TEXTS, inspect, json_lines, sentences, texts, write
from tests.corpus.writers import read, table, tagged

SENTENCES = [tagged("Tom/N ran/V off/P"), tagged("It/R fell/V ./S"), tagged("We/R sat/V up/P")]
WORDS = [
    (n, at + 1, word, tag)
    for n, sentence in enumerate(SENTENCES)
    for at, (word, tag) in enumerate(zip(sentence.words, sentence.tags, strict=True))
]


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
