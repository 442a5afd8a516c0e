"""Cutting a file into blocks takes a small part of the time of reading it, in flat memory.

    python -m tests.benchmarks.blocks [--words N] [LAYOUT ...]

Each format is written with a quarter of the words and with all of them, and surveyed in a process
of its own. The peer is the format's own reader, on the whole file.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import Notes
from conceptgrid.corpus.sources import parts
from conceptgrid.corpus.streaming.survey import count_words, survey_file
from conceptgrid.engine.machine import peak_mb
from conceptgrid.engine.memo import Memo
from tests.benchmarks.reading import apart, write

LAYOUTS = ["jsonl texts", "parquet", "csv", "tab columns", "conllu", "prose"]


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def measure(path, compares):
    """The survey's megabytes; and its time, its words and a tenth's time against the whole."""
    import pyarrow.parquet  # noqa: F401 (an import is no part of the survey)

    part, before = parts(Task(data=path).all_sources[0])[0], peak_mb()
    blocks, seconds = timed(lambda: survey_file(part, Memo(write=False)))
    memory = peak_mb() - before
    if not compares:
        return memory
    words, whole = timed(lambda: sum(map(count_words, part.read(Notes()))))
    tenth = replace(part, blocks=tuple(blocks[::10]))
    _, some = timed(lambda: sum(map(count_words, tenth.read(Notes()))))
    return memory, seconds / whole, sum(block.words for block in blocks) / words, some / whole


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("layouts", nargs="*", default=LAYOUTS, help=", ".join(LAYOUTS))
    parser.add_argument("--words", type=int, default=2_000_000)
    options = parser.parse_args()
    print(f"Surveying {options.words:,} words; times and words are against reading the whole file")
    print("| format | MB for a quarter | MB | time | words | time to read every tenth block |")
    print("|---|---|---|---|---|---|")
    for layout in options.layouts:
        with tempfile.TemporaryDirectory() as folder:
            small = apart(measure, apart(write, layout, options.words // 4, Path(folder)), False)
            path = apart(write, layout, options.words, Path(folder))
            memory, seconds, words, tenth = apart(measure, path, True)
        print(
            f"| {layout} | {small:.0f} | {memory:.0f} | {seconds:.2f} | {words:.3f} | {tenth:.2f} |"
        )


if __name__ == "__main__":
    main()
