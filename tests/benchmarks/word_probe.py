"""The memory of the word baselines on a large store: python -m tests.benchmarks.word_probe"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from conceptgrid.concepts.held_out.baselines import score_baselines
from conceptgrid.concepts.held_out.measures import HeldOutScorer
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.machine import peak_mb
from conceptgrid.store.arrays import ArrayWriter, SelectedRows, StoredArray

WIDTH, TAGS, HELD_OUT = 768, 50, 20_000


def made_up(count):
    """Each word's vector is noise around a place that its tag decides."""
    rows, tags = np.arange(count), np.random.default_rng(count).integers(TAGS, size=count)
    return Words(rows // 20, rows % 20, [f"w{n % 9973}" for n in rows], list(map(str, tags))), tags


def score(folder, count):
    started, sizes = time.perf_counter(), (count, HELD_OUT)
    train, test = (made_up(size)[0] for size in sizes)
    vectors = (
        SelectedRows(StoredArray(folder / str(n), "activations"), np.arange(n)) for n in sizes
    )
    found = score_baselines(HeldOutScorer(train, test), train.word + test.word, *vectors, 0)
    return found["linear-probe"]["accuracy"], time.perf_counter() - started, peak_mb()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=250_000)
    count, rng = parser.parse_args().words, np.random.default_rng(0)
    places = 0.15 * rng.standard_normal((TAGS, WIDTH), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        for size in (count, HELD_OUT):
            writer, tags = (
                ArrayWriter(Path(folder, str(size)), (size, WIDTH), 8192, 1024),
                made_up(size)[1],
            )
            for part, rows in enumerate(writer.parts):
                writer.write(
                    part, places[tags[rows]] + rng.standard_normal((len(rows), WIDTH), np.float32)
                )
            writer.finish("activations", {})
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            accuracy, seconds, peak = fresh.submit(score, Path(folder), count).result()
    size = 4 * count * WIDTH / 2**20
    print(
        f"Six baselines on {count:,} words: {seconds:.0f} s; the probe's accuracy is {accuracy:.3f}"
    )
    print(
        f"  peak memory {peak:,.0f} MB, {peak / size:.2f} times the {size:,.0f} MB of the vectors"
    )


if __name__ == "__main__":
    main()
