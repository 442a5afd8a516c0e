"""Files as people save them, and the limits."""

import gzip

import pytest

from conceptgrid.corpus.files import textfile
from conceptgrid.corpus.files.datafile import MAX_SENTENCE_WORDS
from conceptgrid.corpus.files.textfile import read_lines
from conceptgrid.corpus.records import Sentence
from conceptgrid.errors import InputError
from tests.corpus.saved import sentences
from tests.corpus.writers import WORD_WRITERS, WRITERS, example, read

SAVED = {
    "clean": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CRLF twice over": lambda text: text.replace("\n", "\r\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: ("\n \n" + text.replace("\n\n", "\n \t\n\n") + "\n\t\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", " \n").encode(),
}


@pytest.mark.parametrize("layout", WRITERS)
def test_every_way_of_saving_gives_the_clean_result(tmp_path, layout):
    records, text = example(layout)
    for how, save in SAVED.items():
        (tmp_path / "data").write_bytes(save(text))
        assert read(tmp_path / "data")[0] == records, how


@pytest.mark.parametrize("layout", [*WORD_WRITERS, "label-first"])
def test_doubled_spaces_are_one(tmp_path, layout):
    records, text = example(layout)
    (tmp_path / "data").write_text(text.replace(" ", "  "), encoding="utf-8")
    assert read(tmp_path / "data")[0] == records


def lines(tmp_path, data, encoding=None):
    (tmp_path / "data").write_bytes(data)
    return [line for _, line in read_lines(tmp_path / "data", encoding)]


def test_only_line_endings_end_lines(tmp_path):
    assert lines(tmp_path, "a\u2028b\x85c\x0cd\ne".encode()) == ["a\u2028b\x85c\x0cd", "e"]


def test_joined_files_lose_each_byte_order_mark(tmp_path):
    assert lines(tmp_path, "a\n".encode("utf-8-sig") * 2) == ["a", "a"]


SHORT = ["café", "£5", "UOM\t€", "NIL\t“", "9\tDéjà\tdéjà\tX"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", [*SHORT, "cafÃ© was typed so", "😡😡!!\t0", "a\u200b\u200b é"])
def test_short_files_that_statistics_would_misread(tmp_path, text, encoding):
    assert lines(tmp_path, f"{text}\n".encode(encoding)) == [text]


@pytest.mark.parametrize("text", SHORT)
def test_a_short_file_in_windows_1252_is_read_rightly_or_refused(tmp_path, text):
    data = f"{text}\n".encode("cp1252")
    try:
        found = lines(tmp_path, data)
    except InputError as error:
        assert "set `encoding`" in str(error)
        found = lines(tmp_path, data, "cp1252")
    assert found == [text]


def test_windows_1252_is_shown_until_it_is_named(tmp_path):
    (tmp_path / "t.txt").write_bytes("It was open.\nThe café was lovely.\n".encode("cp1252"))
    assert "Windows-1252, as in 'café'" in sentences("t.txt")[1]
    assert sentences("t.txt", encoding="cp1252") == (sentences("t.txt")[0], "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_character_across_the_end_of_the_sample_decides_nothing(tmp_path, encoding):
    for shift in range(4):
        text = "x" * shift + "é😀 " * 150_000
        assert lines(tmp_path, text.encode(encoding)) == [text]


def test_a_late_accent_decides_the_encoding(tmp_path):
    assert lines(tmp_path, b"plain words\n" * 100_000 + b"caf\xe9")[-1] == "café"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Кошка спит на окне", "cp1251"),
        ("猫が窓の上で寝ている", "shift_jis"),
        ("Kot może", "cp1250"),
    ],
)
def test_another_encoding_is_refused_until_it_is_named(tmp_path, text, encoding):
    data = f"fine\n{text}\n".encode(encoding)
    with pytest.raises(InputError, match=r"line 2: not clearly UTF-8.*`encoding`"):
        lines(tmp_path, data)
    assert lines(tmp_path, data, encoding) == ["fine", text]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("“café”\n".encode() + b"caf\xe9\n", "line 2: not clearly UTF-8"),
        ("one line\n".encode("utf-16-le"), "line 1: .*`encoding: utf-16-le`"),
        (b"one line of text\nand a \0 in the next", "line 2: holds a NUL"),
        (b"one line\n\0and the next", "line 2: holds a NUL"),
        (gzip.compress(b"cut short\n" * 99, mtime=0)[:-9], "gzip file is damaged"),
    ],
)
def test_damaged_text_is_named(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        lines(tmp_path, data)


def test_a_line_above_the_limit_is_refused(tmp_path):
    long = b"x" * textfile.MAX_LINE_CHARACTERS
    assert len(lines(tmp_path, b"a\n" + long + b"\nb")) == 3
    with pytest.raises(InputError, match="line 2: longer than the limit of 10,000,000"):
        lines(tmp_path, b"a\n" + long + b"x\nb")


def test_unpacked_size_is_checked_before_any_line_is_given(tmp_path, monkeypatch):
    monkeypatch.setattr(textfile, "MAX_BYTES", 2_000_000)
    (tmp_path / "data").write_bytes(gzip.compress(b"a\n" * 2_000_000, mtime=0))
    with pytest.raises(InputError, match="limit of 2,000,000 bytes unpacked"):
        next(read_lines(tmp_path / "data"))


@pytest.mark.parametrize("layout", WORD_WRITERS)
def test_a_sentence_above_the_limit_is_refused(tmp_path, layout):
    name, write = WRITERS[layout]
    words = tuple(f"w{number}" for number in range(MAX_SENTENCE_WORDS + 1))
    (tmp_path / "data").write_text(write([Sentence(words, ("NN",) * len(words))]))
    with pytest.raises(InputError, match=r"line \d+: a sentence is longer than the limit"):
        read(tmp_path / "data", name)
