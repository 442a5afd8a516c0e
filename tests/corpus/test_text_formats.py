"""The formats of labelled texts, and plain text."""

import gzip
import re

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from conceptgrid.corpus.prose.segmenting import find_keywords, split_words
from conceptgrid.corpus.records import Text
from conceptgrid.errors import InputError
from tests.corpus.writers import read

TWO = [Text("a fine film", "1"), Text("dull, and long", "0")]


@pytest.fixture
def reading(tmp_path):
    def write_and_read(content, name="data.txt", **settings):
        (tmp_path / name).write_bytes(content.encode())
        return read(tmp_path / name, **settings)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        ' Label , TEXT\n 1, a fine film\n0.0, "dull, and long"\n',
        "text;label\na fine film;1.0\ndull, and long;0\n",
        "sep=;\ntext;label;;\na fine film;1;;\n;;;\ndull, and long;0;;\n",
        'Reviews, May 2024\n\n,text,label\n7,a fine film,1\n8,"dull, and long",0\nTotal,,1\n',
        'text,label\na fine film,1\ntext,label\n"dull, and long",0\n',
        'phrase,stars\na fine film,1\n"dull, and long",0\n',
        'a fine film,1\n"dull, and long",0\n',
        "1\ta fine film\n0\tdull, and long\n",
        '"text"\t"label"\n"a fine film"\t"1"\n"dull, and long"\t"0"\n',
        'text\tlabel\na fine film\t1\n"dull, and long"\t0\n',
        "__label__1\ta fine film\n__label__0\tdull, and long\n",
        "label text\n+1 a fine film\n0 dull, and long\n",
        "1.0 a fine film\n 0 dull, and long\n",
        "__label__1 a fine film\n__label__0 dull, and long\n",
        '{"Text": "a fine film", "label": 1.0}\n{"label": " 0", "text": "dull, and long"}\n',
    ],
)
def test_tables_as_people_type_them(reading, text):
    assert reading(text)[0] == TWO


def test_columns_are_chosen_by_name_in_any_case_or_by_number(reading):
    table = "a,b,c,d\nx y,one two,1,2\nx z,three four,3,4\n"
    assert reading(table, text="B", labels="4")[0] == [
        Text("one two", "2"),
        Text("three four", "4"),
    ]


def test_a_guessed_header_is_counted(reading):
    body = "not at all good\tfear\nfar too dark now\tfear\n"
    assert reading(f"the phrase\tmood\n{body}")[1] == {"first rows taken for a header": 1}
    with pytest.raises(InputError, match="unclear which column holds the labels"):
        reading(f"so good\tjoy\n{body}")


@pytest.mark.parametrize("start", ["{n}\t", "{bullet} "])
def test_line_numbers_and_bullets_are_not_labels(reading, start):
    lines = (start.format(n=n, bullet="-*"[n % 2]) + "The cat sat down.\n" for n in range(20))
    assert [any(sentence.tags) for sentence in reading("".join(lines))[0]] == [False] * 20


def test_label_first_lines_with_unusual_labels(reading):
    texts = [Text(f"Who won match {n} ?", ["sport", "HUM:ind"][n % 2]) for n in range(20)]
    assert reading("".join(f"{text.label} {text.text}\n" for text in texts))[0] == texts


def test_quoted_line_breaks_and_missing_value_spellings_are_text(reading):
    records, skipped = reading('text,label\r\n"a\r\n\r\nb",NA\r\nnull,TRUE\r\n ,1\r\nc,\r\n')
    assert records == [Text("a\n\nb", "NA"), Text("null", "true")]
    assert skipped == {"empty texts": 1, "texts with no label": 1}


def test_a_quoted_text_of_three_lines_in_the_last_column_of_tsv(reading):
    assert reading('label\ttext\n1\t"a\nb\nc"\n0\td e\n')[0] == [
        Text("a\nb\nc", "1"),
        Text("d e", "0"),
    ]


def test_bare_quotes_in_tsv_swallow_no_rows(reading):
    records, _ = reading('sentence\tlabel\n" no , he said\t0\nand left "\t1\n"Hi"\t1\n')
    assert [record.text for record in records] == ['" no , he said', 'and left "', '"Hi"']


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (
            "text,label\na b,1\n",
            {"labels": "lable"},
            "no column 'lable' for `labels`. Did you mean",
        ),
        ("text,label\na b,1\n", {"text": "tweet"}, "no column 'tweet' for `text`"),
        ("text,label\na b,1\nc, d,0\n", {}, "line 3: has 3 cells where the table has 2"),
        ("text,label\na b,1\nc d\n", {}, "line 3: has 1 cell where"),
        ('text,label\n"a\nb",1\n"c d,0\ne f,1\n', {}, "line 4: a quoted text is not closed"),
        ("text,label,Label\na b,1,0\n", {}, "has 2 columns 'label'"),
        ("text,x,y\na b,1,0\nc d,0,1\n", {}, "Set `labels` to one of: x, y"),
        ("premise,hypothesis,label\na b,c d,1\n", {}, "unclear which column holds the text"),
        ("1 a b\n0 c d\nwrapped on\n1 e f\n", {}, "line 3: starts with 'wrapped'"),
        ("__label__a __label__b c d\n", {}, "line 1: has several labels"),
        ('{"text": "a", "label": 1}\n{"label": 0}', {}, "line 2: has no 'text'"),
        ('{"text": "a", "label": 1, "label": 0}', {}, "a key is repeated"),
        ('{"text": "a b c", "labels": [1, 4]}', {}, "Several labels for a whole text"),
        ("\n \n", {}, "is empty"),
        ("%PDF-1.7\n", {}, "is a PDF"),
        ("version https://git-lfs.github.com/spec/v1\n", {}, "Git LFS pointer"),
    ],
)
def test_mistakes_are_named(reading, text, settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        reading(text, **settings)


def test_parquet_also_gzipped(tmp_path):
    path = tmp_path / "data"
    pq.write_table(pa.table({"label": [1.0, 0.0], "sentence": [t.text for t in TWO]}), path)
    assert read(path)[0] == TWO
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert read(path)[0] == TWO


def test_workbook_with_a_title_notes_and_a_total(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    rows = [["Reviews"], [], ["Text", "Label"], [TWO[0].text, 1.0], [], [TWO[1].text, " 0"]]
    sheet = book.create_sheet("Data")
    for row in [*rows, ["Total", 1]]:
        sheet.append(row)
    book.save(tmp_path / "data.xlsx")
    skipped = {"other sheets": 1, "rows above the table": 1, "rows of totals": 1}
    assert read(tmp_path / "data.xlsx") == (TWO, skipped)
    book.copy_worksheet(sheet)
    book.save(tmp_path / "data.xlsx")
    with pytest.raises(InputError, match="has data on several sheets"):
        read(tmp_path / "data.xlsx")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A cat sat\nA dog ran\n", ["A cat sat", "A dog ran"]),
        ("no stops here\nnor any here\n", ["no stops here", "nor any here"]),
        ("Yes, he said.\nNo, she said.\n", ["Yes, he said.", "No, she said."]),
        ("# One\n1 cat sat.\nIt left.\n", ["# One", "1 cat sat.", "It left."]),
        (
            'Mr. Gray met J. Doe in the\nU.S. Senate. "Who?" he said\nand left. Then it\nrained.\n',
            [
                "Mr. Gray met J. Doe in the U.S. Senate.",
                '"Who?" he said and left.',
                "Then it rained.",
            ],
        ),
        ("Title\nOne. Two!\nThree? Four.\n", ["Title", "One.", "Two!", "Three?", "Four."]),
        (
            "Header\n*** START OF THE PROJECT GUTENBERG EBOOK X ***\nA cat\nsat.\n\n"
            "End of Project Gutenberg's X\n*** END OF THE PROJECT GUTENBERG EBOOK X ***\nTerms.\n",
            ["A cat sat."],
        ),
    ],
)
def test_plain_text_is_split_into_sentences(reading, text, expected):
    sentences = reading(text)[0]
    assert [sentence.text for sentence in sentences] == expected
    assert not any(tag for sentence in sentences for tag in sentence.tags)


def test_lines_that_are_already_split_keep_their_words(reading):
    assert reading("C++ is n't C# .\n")[0][0].words == ("C++", "is", "n't", "C#", ".")
    assert reading("isn't a/b!\n", "x.word", format="tokens")[0][0].words == ("isn't", "a/b!")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The cat's well-fed, isn't it?", "The cat 's well-fed , is n't it ?"),
        ("Dr. O'Neil paid $1,000.50 (U.S.)...", "Dr. O'Neil paid $ 1,000.50 ( U.S. ) ..."),
        ("See https://example.org/a?b=1.", "See https://example.org/a?b=1 ."),
        ("_very_ odd--[SEP] <|endoftext|>", "_ very _ odd -- [SEP] <|endoftext|>"),
        ("cafe\u0301 बिल्ली 猫が", "cafe\u0301 बिल्ली 猫 が"),
    ],
)
def test_words_are_split_as_treebanks_do(text, words):
    assert split_words(text) == words.split(" ")


def test_keywords_are_whole_words_in_any_case():
    text = "CATS catch a Cat's _cat_, no bobcat; can't we, big\ndog?"
    spans = find_keywords(text, ["cat", "cats", "can", "big dog"])
    assert [text[start:end] for start, end in spans] == ["CATS", "Cat", "cat", "big\ndog"]
