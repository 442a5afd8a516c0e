"""Which part of a row is the text and which the label. Nothing is dropped unsaid."""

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


def test_a_list_of_labelled_words_stays_texts():
    rows = [(f"word{n}", "ab"[n % 2]) for n in range(30)]
    found, warnings = texts(write("w.csv", table([("text", "label"), *rows[:9], (), *rows[9:]])))
    assert (found, warnings) == ({Text(*row) for row in rows}, "")


def test_running_words_with_no_sentence_ends_are_refused():
    write("w.csv", table([("text", "label"), *[row[2:] for row in WORDS] * 4]))
    with pytest.raises(InputError, match=r"one word a row.*`sentence_id`.*`text`"):
        sentences("w.csv")
    assert len(sentences("w.csv", text="text")[0]) == 36


def test_a_column_of_names_beside_texts_is_not_words():
    rows = [x for n, *row in ROWS for x in [(f"u{n}", *row), *[()] * (n % 5 == 0)]]
    assert texts(write("t.csv", table([("id", "phrase", "mood"), *rows]))) == (set(TEXTS), "")


def test_notes_in_unnamed_columns_are_counted():
    rows = [(text, label, "a note" * (n == 7), "") for n, text, label in ROWS]
    found, warnings = texts(write("t.csv", table([("text", "label", "", ""), *rows])))
    assert found == set(TEXTS)
    assert "t.csv: cells after the last named column are not read, first on line 9" in warnings
    assert read(Path("t.csv"))[1]["rows with cells in unnamed columns (kept)"] == 1


def test_a_text_that_runs_into_unnamed_columns_is_refused():
    rows = [(label, text, "and more" * (n == 7), "") for n, text, label in ROWS]
    write("t.csv", table([("label", "text", "", ""), *rows]))
    with pytest.raises(InputError, match=r"line 9: has cells after.*in `text`"):
        texts("t.csv")
    assert texts("t.csv", text="text")[0] == set(TEXTS)
    rows = [(text, "and more", label) if n == 7 else (text, label, "") for n, text, label in ROWS]
    with pytest.raises(InputError, match=r"line 9: has cells after.*a label that the other"):
        texts(write("t.csv", table([("text", "label", ""), *rows])), text="text")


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


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [("first", "second", 30), ("sentence", "question", 30), ("text", "text_pair", 2)],
)
def test_a_second_column_of_text_is_refused_until_text_is_set(first, second, kinds):
    rows = [{first: t, second: f"Is it lamp {n % kinds} or not?", "label": x} for n, t, x in ROWS]
    for reading in (texts, sentences, inspect):
        with pytest.raises(InputError, match=rf"`text` to one of: {first}, {second}\. Two make"):
            reading(json_lines("t.jsonl", rows))
    assert texts("t.jsonl", text=first) == (set(TEXTS), "")


def test_names_copies_and_spelled_out_labels_are_no_second_text():
    header = ("text", "label", "author", "copy", "label_text")
    rows = [(t, x, f"Mira Lund{'a' * n}", t, f"it is rather {x} on the whole") for n, t, x in ROWS]
    assert texts(write("t.csv", table([header, *rows]))) == (set(TEXTS), "")


@pytest.mark.parametrize("name", ["summary", "target", "label"])
def test_long_texts_that_differ_are_never_guessed_to_be_labels(name):
    json_lines("t.jsonl", [{"text": t, name: f"In short, it is lamp {n}."} for n, t, _ in ROWS])
    assert tasks.task_kind(Task(data="t.jsonl", text="text")) == "plain"


@pytest.mark.parametrize(
    "others",
    [
        lambda n: {"split": ["train", "test"][n % 2]},
        lambda n: {"fold": n % 5},
        lambda n: {"lang": ["en", "de"][n % 2]},
        lambda n: {"likes": n % 3},
        lambda n: {"category": "abc"[n % 3], "label_id": n % 2},
        lambda n: {"category": "abc"[n % 3], "harmful": n % 2},
        lambda n: {"target": "abc"[n % 3], "hateful": n % 2 == 0},
        lambda n: {"sentiment": n % 2, "emotion": "abc"[n % 3]},
        lambda n: {"code": f"c{n}"},
        lambda n: {"target": "abc"[n % 3], "sentiment": n % 2},
        lambda n: {"category": "abc"[n % 3], "rating": n % 2},
        lambda n: {"shop": "abc"[n % 3], "mood": None},
    ],
)
def test_a_doubtful_column_is_not_taken_for_the_labels(others):
    json_lines("t.jsonl", [{"text": text} | others(n) for n, text, _ in ROWS])
    with pytest.raises(InputError, match=f"Set `labels` to one of: {', '.join(others(0))}"):
        texts("t.jsonl")


@pytest.mark.parametrize(
    "others",
    [
        lambda n: {"sentiment_confidence": n / 32},
        lambda n: {"rating": [1, 5, 2, 4][n % 4]},
        lambda n: {"created_at": f"Mon Apr {n} 22:19:45 PDT 2009"},
        lambda n: {"location": f"somewhere near pier {n}"},
        lambda n: {"notes": f"not so sure about number {n}" * (n % 9 == 0)},
        lambda n: {"clean_text": f"lamp {n} was as it was"},
    ],
)
def test_columns_that_only_describe_a_labelled_text_stop_nothing(others):
    rows = [{"review": text, "sentiment": label} | others(n) for n, text, label in ROWS]
    assert texts(json_lines("t.jsonl", rows)) == (set(TEXTS), "")


def test_a_header_that_is_spelled_like_a_label_is_no_text():
    write("t.csv", table([("text", "spam"), *((text, n % 2) for n, text, _ in ROWS)]))
    with pytest.raises(InputError, match="Set `labels` to one of: spam"):
        inspect("t.csv")
    assert texts("t.csv", labels=2)[0] == {Text(text, str(n % 2)) for n, text, _ in ROWS}


def test_labels_that_start_late():
    rows = [{"text": f"No label {n}"} for n in range(600)]
    json_lines("t.jsonl", rows + [{"text": text, "mood": label} for _, text, label in ROWS])
    warning = "texts with no label are left out: 600."
    assert (
        texts("t.jsonl") == texts("t.jsonl", labels="mood") == (set(TEXTS), f"t.jsonl: {warning}")
    )
    write(
        "t.csv", table([("text", "mood"), *((x["text"], "") for x in rows), *(x[1:] for x in ROWS)])
    )
    assert "set `labels: mood`" in sentences("t.csv")[1]
    assert texts("t.csv", labels="mood") == (set(TEXTS), f"t.csv: {warning}")


def test_messages_quote_little_of_the_data():
    header = [f"\x1b[31m{n}" + "x" * 2000 for n in range(100)]
    json_lines("t.jsonl", [dict.fromkeys(header, f"It is lamp {n}") for n in range(3)])
    for keys in ({}, {"text": "absent"}):
        with pytest.raises(InputError) as caught:
            texts("t.jsonl", **keys)
        assert "and 85 more" in str(caught.value) and str(caught.value).isprintable()


@pytest.mark.parametrize("separator", ["@", " ", " __label__", ";", ",", " | ", "\t"])
def test_labels_at_the_end_of_the_line(separator):
    write("t.txt", "".join(f"{text}{separator}{label}\n" for _, text, label in ROWS))
    if separator == " ":
        with pytest.raises(InputError, match="Set `format: label-last`"):
            texts("t.txt")
    else:
        assert texts("t.txt") == (set(TEXTS), "")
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
    assert (len(found), warnings) == (60, "")


@pytest.mark.parametrize("ending", ["in 20{}9", "said @user{}", "on page {}"])
def test_plain_text_loses_no_last_word_in_silence(ending):
    path = write(
        "t.txt", "".join(f"the lamp {n} was lit {ending.format(n % 3)}\n" for n in range(60))
    )
    keys = {"format": "lines"} if "page" in ending else {}
    if keys:
        with pytest.raises(InputError, match="`format: lines`"):
            sentences(path)
    splits = tasks.read_sentences(Task(data=path, **keys), 0)
    assert all(len(sentence.words) >= 7 for sentence in splits.train) and not splits.warnings
