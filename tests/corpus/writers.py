"""Writes records in every format, for the tests and the reading benchmark to read back."""

import csv
import io
import json

from conceptgrid.corpus.files.datafile import DataFile
from conceptgrid.corpus.formats import choose_format
from conceptgrid.corpus.records import Sentence, Text


def read(path, format=None, **settings):
    """A file's records, and what was skipped."""
    file = DataFile(path, **settings)
    reader = choose_format(file, format)
    reader.layout(file)
    return list(reader.read(file)), dict(+file.notes)


def tagged(line):
    """A sentence from "The/DT cat/NN"."""
    pairs = [token.rsplit("/", 1) for token in line.split(" ")]
    return Sentence(tuple(w for w, _ in pairs), tuple(None if t == "_" else t for _, t in pairs))


def _pairs(sentence):
    return [(word, tag or "_") for word, tag in zip(sentence.words, sentence.tags, strict=True)]


def _blocks(row):
    return lambda sentences: "".join(
        "".join(row.format(n=n, word=w, tag=t) + "\n" for n, (w, t) in enumerate(_pairs(s), 1))
        + "\n"
        for s in sentences
    )


def _lines(token, line="{}"):
    return lambda sentences: "".join(
        line.format(" ".join(token.format(word=w, tag=t) for w, t in _pairs(s))) + "\n"
        for s in sentences
    )


def _derivations(sentences):
    lines = []
    for number, sentence in enumerate(sentences, 1):
        leaves = [f"(<L {tag} XX XX {word} {tag}>)" for word, tag in _pairs(sentence)]
        tree = "".join(f"(<T S 0 2> {leaf} " for leaf in leaves[:-1]) + leaves[-1]
        lines += [f"ID=test.{number} PARSER=GOLD NUMPARSE=1", tree + " )" * len(leaves[:-1])]
    return "\n".join(lines) + "\n"


def _json_lines(objects):
    return "".join(json.dumps(found, ensure_ascii=False) + "\n" for found in objects)


def table(rows, delimiter=",", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return stream.getvalue()


def _texts(delimiter):
    return lambda texts: table([("text", "label"), *((t.text, t.label) for t in texts)], delimiter)


# By layout: the reader's name, and what turns records into a file's text.
WORD_WRITERS = {
    "conllu": ("conllu", _blocks("{n}\t{word}\t_\t{tag}\t_\t_\t0\tdep\t_\t_")),
    "tab columns": ("columns", _blocks("{word}\t{tag}")),
    "space columns": ("columns", _blocks("{word} {tag}")),
    "tag first": ("columns", _blocks("{tag}\t{word}")),
    "numbered columns": ("columns", _blocks("{n}\t{word}\t{tag}")),
    "word-tag": ("word-tag", _lines("{word}/{tag}")),
    "supertagged": ("supertagged", _lines("{word}|XX|{tag}")),
    "brackets": ("brackets", _lines("({tag} {word})", "( (S {}) )")),
    "ccgbank": ("ccgbank", _derivations),
    "jsonl words": (
        "jsonl",
        lambda ss: _json_lines({"tokens": s.words, "tags": s.tags} for s in ss),
    ),
    "csv words": (
        "csv",
        lambda ss: table(
            [("sentence_id", "word", "tag")]
            + [(n, *pair) for n, s in enumerate(ss) for pair in _pairs(s)]
        ),
    ),
}
TEXT_WRITERS = {
    "csv": ("csv", _texts(",")),
    "semicolons": ("csv", _texts(";")),
    "tsv": ("tsv", _texts("\t")),
    "jsonl texts": (
        "jsonl",
        lambda ts: _json_lines({"text": t.text, "label": t.label} for t in ts),
    ),
    "label-first": ("label-first", lambda ts: "".join(f"{t.label} {t.text}\n" for t in ts)),
}
WRITERS = WORD_WRITERS | TEXT_WRITERS

SENTENCES = [
    tagged("The/DT café/NN opened/VBD in/IN 1999/CD ./."),
    tagged("#/SYM 3/CD costs/VBZ “/`` nothing/NN ”/'' !/."),
    tagged("Cats/NNS sleep/VBP ,/, null/_ dogs/NNS bark/VBP ./."),
]
TEXTS = [
    Text("The café was lovely, really", "1"),
    Text('She said "never again" and left', "0"),
    Text("Best meal; would return", "1"),
    Text("Nothing to recommend at all", "0"),
]


def example(layout):
    """Some records, and their text in this layout."""
    records = SENTENCES if layout in WORD_WRITERS else TEXTS
    return records, WRITERS[layout][1](records)
