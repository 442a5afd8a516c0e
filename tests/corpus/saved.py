"""Saves small files in the working folder, and reads them back as a task does."""

import json
from pathlib import Path

from typer.testing import CliRunner

from conceptgrid.cli import app
from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import Text
from tests.corpus.writers import table

TEXTS = [
    Text(f"Lamp {n} was {['bad', 'good, really'][n % 2]}", ["neg", "pos"][n % 2]) for n in range(30)
]
ROWS = [(n, text.text, text.label) for n, text in enumerate(TEXTS)]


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


def labelled(counts):
    rows = [
        (f"Text {len(str(label))}{label} no. {n}", label)
        for label, size in counts.items()
        for n in range(size)
    ]
    return write("t.csv", table([("text", "label"), *rows]))
