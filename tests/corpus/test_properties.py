"""For every reader: what is written is read back, and damage gives our error or records."""

import contextlib
import gzip
import random

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from conceptgrid.corpus.formats import FORMATS
from conceptgrid.corpus.formats.parallel import read_parallel
from conceptgrid.corpus.prose.segmenting import split_words, word_spans
from conceptgrid.corpus.prose.sentences import split_sentences
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.errors import InputError
from tests.corpus.writers import TEXT_WRITERS, TEXTS, WORD_WRITERS, WRITERS, example, read

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)

AWKWARD = ["1", "007", "1.0", "1e5", "NA", "null", "nan", "None", "_", "#", "##", "#tag", '"', "'"]
AWKWARD += ['""', ",", ";", "|", "|||", "/", "a/b", "\\", "[CLS]", "<|endoftext|>", "=1+1", "{"]
AWKWARD += ["a\xa0b", "a\u2028b", "a\x85b", "ID=1", "e\u0301"]
letters = st.characters(exclude_categories=["Z", "C"], exclude_characters="()")
words = st.sampled_from(AWKWARD) | st.text(letters, min_size=1, max_size=6)
tags = st.sampled_from(["NN", "PRP$", "B-LOC", "S[dcl]\\NP", "#", ",", "NA", "7", None])
sentences = st.lists(
    st.lists(st.tuples(words, tags), min_size=1, max_size=6).map(
        lambda pairs: Sentence(*zip(*pairs, strict=True))
    ),
    min_size=1,
    max_size=4,
)


def texts(separators):
    text = st.builds(str.join, st.sampled_from(separators), st.lists(words, min_size=1, max_size=5))
    return st.lists(
        st.builds(Text, text, st.sampled_from(["0", "1", "-1"])), min_size=1, max_size=5
    )


@pytest.mark.parametrize("layout", WORD_WRITERS)
@seeded
@given(written=sentences)
def test_words_and_tags_come_back_unchanged(tmp_path, layout, written):
    name, write = WRITERS[layout]
    path = tmp_path / "data"
    path.write_text(write(written), encoding="utf-8")
    # Random words are no guide to which column holds them.
    column = {"tag first": "2", "numbered columns": "2"}.get(layout, "1")
    assert read(path, name, text=column if name == "columns" else None)[0] == written


@pytest.mark.parametrize("layout", TEXT_WRITERS)
@seeded
@given(data=st.data())
def test_texts_come_back_unchanged(tmp_path, layout, data):
    written = data.draw(
        texts([" "] if layout == "label-first" else [" ", "  ", "\n", "\t", "\n\n"])
    )
    name, write = WRITERS[layout]
    path = tmp_path / "data"
    path.write_text(write(written), encoding="utf-8")
    assert read(path, name, templated=False)[0] == written


@seeded
@given(written=sentences)
def test_parallel_files_and_parquet_give_back_their_words(tmp_path, written):
    (tmp_path / "a").write_text("\n".join(" ".join(s.words) for s in written), encoding="utf-8")
    (tmp_path / "b").write_text("\n".join(" ".join(t or "_" for t in s.tags) for s in written))
    assert read_parallel(tmp_path / "a", tmp_path / "b") == written
    rows = [{"tokens": s.words, "tags": s.tags} for s in written]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "c")
    assert read(tmp_path / "c")[0] == written


def save_workbook(path, written):
    book = openpyxl.Workbook()
    for row in [("text", "label"), *((text.text, int(text.label)) for text in written)]:
        book.active.append(row)
    book.save(path)


@settings(seeded, max_examples=10)
@given(written=texts([" ", "\n"]))
def test_workbooks_give_back_their_texts(tmp_path, written):
    save_workbook(tmp_path / "a.xlsx", written)
    assert read(tmp_path / "a.xlsx")[0] == written


@pytest.mark.parametrize("name", ["lines", "tokens", "prose"])
@seeded
@given(
    lines=st.lists(st.lists(words | st.just("End. Start"), max_size=6).map(" ".join), max_size=5)
)
def test_plain_text_loses_nothing_but_spaces(tmp_path, name, lines):
    path = tmp_path / "data"
    path.write_text("\n".join(lines), encoding="utf-8")
    got = " ".join(word for sentence in read(path, name)[0] for word in sentence.words)
    assert "".join(got.split()) == "".join(" ".join(lines).split())


@settings(seeded, max_examples=100)
@given(st.text() | st.text("aB.!? '\"n1-t"))
def test_splitting_keeps_every_character(text):
    assert [text[start:end] for start, end in word_spans(text)] == split_words(text)
    for parts in (split_words(text), split_sentences(text)):
        assert "".join("".join(parts).split()) == "".join(text.split())


def damage(data, chance):
    at, length = chance.randrange(len(data) + 1), chance.choice([1, 1, 3, 20])
    noise = chance.choice([bytes([byte]) for byte in b'\t\n\r "(){}[],|/#\0\xff'])
    return chance.choice(
        [
            data[:at],
            data[at:],
            data[:at] + data[at + length :],
            data[:at] + noise * length + data[at:],
            data[:at] + chance.randbytes(length) + data[at + length :],
        ]
    )


@pytest.mark.parametrize("layout", [*WRITERS, "gzip", "utf-16", "parquet", "xlsx", "parallel"])
def test_damage_never_gives_a_traceback(tmp_path, layout):
    path = tmp_path / "data.word" if layout == "parallel" else tmp_path / "data"
    if layout == "parquet":
        pq.write_table(pa.table({"tokens": [["a", "b"]], "tags": [["X", "Y"]]}), path)
    elif layout == "xlsx":
        save_workbook(path, TEXTS)
    elif layout == "parallel":
        path.write_text("a b c\nd e\n")
        path.with_suffix(".label").write_text("X Y Z\nX Y\n")
    else:
        text = example(layout if layout in WRITERS else "csv")[1]
        path.write_text(text, encoding="utf-16" if layout == "utf-16" else "utf-8")
    whole = gzip.compress(path.read_bytes(), mtime=0) if layout == "gzip" else path.read_bytes()
    chance = random.Random(0)
    refused = 0
    for _ in range(40):
        path.write_bytes(damage(damage(whole, chance), chance))
        with contextlib.suppress(InputError):
            read(path, chance.choice(list(FORMATS)))
        try:
            records = read(path)[0]
        except InputError as error:
            assert str(path.with_suffix("")) in str(error)
            refused += 1
        else:
            assert all(len(r.words) == len(r.tags) > 0 for r in records if isinstance(r, Sentence))
    assert refused
