"""Reading takes time and memory in proportion to the file.

    python -m tests.benchmarks.reading [--words N] [LAYOUT ...]

Each format is written with a quarter of the words and with all of them, and read as a task in a
process of its own. A linear reader takes four times as much for the larger file. The peer is the
least that any reader must do: split the same file at white space and keep the pieces.
"""

import argparse
import itertools
import random
import string
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from textwrap import fill

from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.engine.machine import peak_mb
from tests.corpus.writers import TEXT_WRITERS, WRITERS

LAYOUTS = ["conllu", "tab columns", "word-tag", "supertagged", "parallel", "brackets", "ccgbank"]
LAYOUTS += ["jsonl words", "parquet", "csv", "tsv", "xlsx", "label-first", "lines", "prose"]
SENTENCE_WORDS = 20


def corpus(words):
    """Sentences of made-up words with Zipf's frequencies."""
    chance = random.Random(0)
    vocabulary = [
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9)))
        for _ in range(50_000)
    ]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    for _ in range(words // SENTENCE_WORDS):
        drawn = chance.choices(vocabulary, cum_weights=weights, k=SENTENCE_WORDS)
        yield Sentence(tuple(drawn), tuple(word[:2].upper() for word in drawn))


def write(layout, words, folder):
    sentences = list(corpus(words))
    lines = [" ".join(sentence.words) for sentence in sentences]
    texts = [Text(line, str(number % 2)) for number, line in enumerate(lines)]
    path = folder / ("data.word" if layout == "parallel" else "data")
    if layout in WRITERS:
        path.write_text(WRITERS[layout][1](texts if layout in TEXT_WRITERS else sentences))
    elif layout == "parallel":
        path.write_text("\n".join(lines))
        path.with_suffix(".label").write_text("\n".join(" ".join(s.tags) for s in sentences))
    elif layout == "parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        rows = [{"tokens": sentence.words, "tags": sentence.tags} for sentence in sentences]
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif layout == "xlsx":
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [("text", "label"), *((text.text, text.label) for text in texts)]:
            sheet.append(row)
        book.save(path)
    else:
        stopped = [f"{line.capitalize()}." for line in lines]
        path.write_text("\n".join(stopped if layout == "lines" else map(fill, stopped)))
    return path


def read_task(path, words):
    task = Task(data=path)
    read = tasks.read_texts if tasks.task_kind(task) == "texts" else tasks.read_sentences
    splits = read(task, 0)
    records = len(splits.train) + len(splits.validation) + len(splits.test)
    # The sentence splitter takes a few made-up words for abbreviations.
    assert abs(records * SENTENCE_WORDS - words) <= words / 100, records


def split_file(path, words):
    with path.open() as lines:
        return [line.split() for line in lines]


def measure(function, path, words):
    """Processor seconds, and the megabytes by which the peak memory grew."""
    import openpyxl  # noqa: F401 (an import is no part of reading)
    import pyarrow.parquet  # noqa: F401

    before, start = peak_mb(), time.process_time()
    function(path, words)
    return time.process_time() - start, peak_mb() - before


def apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("layouts", nargs="*", default=LAYOUTS, help=", ".join(LAYOUTS))
    parser.add_argument("--words", type=int, default=2_500_000)
    options = parser.parse_args()
    print(f"Reading {options.words:,} words; growth is against a quarter of them (4 is linear)")
    print("| format | seconds | growth | MB | growth | time against `str.split` |")
    print("|---|---|---|---|---|---|")
    for layout in options.layouts:
        with tempfile.TemporaryDirectory() as folder:
            results = []
            for words in (options.words // 4, options.words):
                path = apart(write, layout, words, Path(folder))
                results.append(apart(measure, read_task, path, words))
            (small_seconds, small_memory), (seconds, memory) = results
            peer = ""
            if layout not in ("parquet", "xlsx"):
                peer = f"{seconds / apart(measure, split_file, path, words)[0]:.1f}"
        print(
            f"| {layout} | {seconds:.1f} | {seconds / small_seconds:.1f} | {memory:.0f} "
            f"| {memory / max(small_memory, 1):.1f} | {peer} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
