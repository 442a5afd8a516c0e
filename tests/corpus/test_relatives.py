"""Files of one word a line that have many columns, empty cells, or a known format's looks."""

import pytest

from conceptgrid.errors import InputError
from tests.corpus.saved import sentences, write
from tests.corpus.writers import tagged

NAMES = ["Mira", "Tobin", "Ada", "Oskar", "Lena", "Ivo", "Nell", "Ravi"]
THINGS = ["kettles", "lamps", "ladders", "radios", "stools", "clocks", "drills", "scarves"]
SENTENCES = [
    tagged(f"{name}/PROPN sold/VERB {thing}/NOUN ./PUNCT")
    for name, thing in zip(NAMES, THINGS, strict=True)
]
SENSES = {"PROPN": "n.person", "NOUN": "n.artifact"}


def saved(row, separator="\t", top=""):
    """`row` makes the cells from a sentence's number, a word's number, the word and its tag."""
    blocks = (
        "".join(
            separator.join(map(str, row(n, at, word, tag))) + "\n"
            for at, (word, tag) in enumerate(zip(sentence.words, sentence.tags, strict=True), 1)
        )
        for n, sentence in enumerate(SENTENCES)
    )
    return write("w.txt", top + "\n".join(blocks))


def tags(name, **keys):
    found, warnings = sentences(name, **keys)
    assert ([x.words for x in found], warnings) == ([x.words for x in SENTENCES], "")
    return {sentence.tags for sentence in found}


def test_dimsum_gives_its_supersenses():
    saved(lambda n, at, w, t: (at, w, w.lower(), t, "O", 0, "", SENSES.get(t, ""), f"tweet-{n}"))
    assert tags("w.txt") == tags("w.txt", labels=8) == {("n.person", None, "n.artifact", None)}
    assert sentences("w.txt", labels="upos")[0] == SENTENCES


@pytest.mark.parametrize(
    ("row", "labels"),
    [
        (lambda n, at, w, t: (w, "NAME" * (at == 1)), None),
        (lambda n, at, w, t: (at, w, "NAME" * (at == 1)), None),
        (lambda n, at, w, t: ("NAME" * (at == 1), w), None),
        (lambda n, at, w, t: (w, "NAME" * (at == 1), t * (at != 1)), 2),
        (lambda n, at, w, t: (w, "", "NAME" * (at == 1), t, "", ""), 3),
    ],
)
def test_an_empty_cell_moves_no_other(row, labels):
    assert tags(saved(row), labels=labels) == {("NAME", None, None, None)}


def test_tabs_that_only_line_the_tags_up_are_padding():
    assert sentences(saved(lambda n, at, w, t: (w, t) if w[4:] else (w, "", t)))[0] == SENTENCES


def entity(tag):
    return "B-PER" if tag == "PROPN" else "O"


def conll_2009(n, at, word, tag):
    lemma, head = word.lower(), 2 * (at != 2)
    return (at, word, lemma, lemma, tag, tag, "_", "_", head, head, "A", "A", *"_" * (2 + n % 3))


def conll_2012(n, at, word, tag):
    return ("bc/cnn/00", 0, at - 1, word, tag, "(NP*)", *"----", "*", *["(V*)"] * (n % 3), "-")


@pytest.mark.parametrize(
    ("row", "separator", "column"),
    [
        (conll_2009, "\t", 5),
        (conll_2012, "   ", 5),
        (lambda n, at, w, t: (at, w, t, "O"), "\t", 3),
        (lambda n, at, w, t: (at, w, t, t if n % 2 else "O"), "\t", 3),
        (lambda n, at, w, t: (w, t, w.lower()), "\t", 2),
        (lambda n, at, w, t: (w, t, 2 * (at != 2)), "\t", 2),
        (lambda n, at, w, t: (w, t, f"S{n}"), "\t", 2),
        (lambda n, at, w, t: (at, w, t, 1, "_", "_", 0, 0, "_", entity(t)), "\t", 3),
    ],
)
def test_tags_among_other_columns_are_asked_for(row, separator, column):
    with pytest.raises(InputError, match=rf"`labels`: .*column {column} has PROPN, VERB"):
        sentences(saved(row, separator))
    assert sentences("w.txt", labels=column) == (SENTENCES, "")


def test_a_last_column_of_other_tags_is_taken():
    assert tags(saved(lambda n, at, w, t: (w, t, entity(t)))) == {("B-PER", "O", "O", "O")}


def test_ranges_of_words_are_no_words():
    saved(lambda n, at, w, t: (at, w, t), top="1-2\tMirasold\t_\n")
    assert sentences("w.txt")[0] == SENTENCES


def test_offsets_are_no_words():
    saved(lambda n, at, w, t: (f"{n + 1}-{at}", f"{n * 40 + at}-{n * 40 + at + 4}", w, t))
    with pytest.raises(InputError, match="which column holds the words"):
        sentences("w.txt")
    assert sentences("w.txt", text=3)[0] == SENTENCES


def test_webanno_is_refused_by_name():
    saved(lambda n, at, w, t: (f"{n}-{at}", "0-4", w, t), top="#FORMAT=WebAnno TSV 3.3\n\n")
    with pytest.raises(InputError, match="is WebAnno TSV"):
        sentences("w.txt")
