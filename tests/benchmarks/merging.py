"""Merging an index, beside pandas: python -m tests.benchmarks.merging TEXTS --rows 1000000 10000000

TEXTS is a folder of JSON Lines files, such as `dictd_corpus` writes. Their words get made-up codes,
in which a word prefers a few units, and are stored as shards. The peer holds all the codes in one
DataFrame, and finds only each unit's size, types and top words. Each runs in a process of its own.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from conceptgrid.cluster.codes import as_codes
from conceptgrid.concepts import occurrences
from conceptgrid.concepts.index.merging.tables import TOP_WORDS, merge_shards
from conceptgrid.concepts.index.stored_index import StoredIndex
from conceptgrid.concepts.index.stored_shard import StoredShard, write_rows, write_shard_codes
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words

SHARD_ROWS = 500_000


def tables(folder):
    sentences, count = [], 0
    for path in sorted(folder.glob("*.jsonl")):
        for line in path.read_text().splitlines():
            words = tuple(json.loads(line)["text"].split())
            sentences.append(Sentence(words, ()))
            if (count := count + len(words)) >= SHARD_ROWS:
                yield Words.of(sentences, tagged=False)
                sentences, count = [], 0


def write_shards(texts, folder, rows, units, active):
    rng, shards = np.random.default_rng(0), []
    for number, words in zip(range(max(1, rows // SHARD_ROWS)), tables(texts), strict=False):
        own = np.array([zlib.crc32(word.encode()) for word in words.word]).repeat(active)
        columns = (own + 7919 * rng.geometric(1 / (2 * active), len(own))) % units
        strengths = rng.exponential(size=len(own)) if active > 1 else np.ones(len(own))
        bounds = np.arange(0, len(own) + 1, active)
        codes, numbers = as_codes((strengths, columns, bounds), (len(words), units)), bounds[:-1]
        about = {"unit": "word", "words": len(words)}
        write_rows(folder / str(number), words, numbers // active, np.ones_like(numbers), about)
        write_shard_codes(folder / str(number), "key", codes, rng.random(codes.nnz))
        shards.append(StoredShard(folder / str(number)))
    return shards


def ours(shards, folder):
    merge_shards(folder, shards, "key", 0)
    return StoredIndex(folder).units()["types"].to_pylist()


def peer(shards, folder):
    frames = []
    for shard in shards:
        entries = shard.entries("key")
        words = shard.columns("word")["word"].take(entries.row).to_pandas()
        frames.append(pd.DataFrame(entries._asdict()).assign(word=words))
    sums = pd.concat(frames).groupby(["unit", "word"])["strength"].agg(["sum", "size"])
    sums.sort_values("sum", ascending=False).groupby("unit").head(TOP_WORDS)
    return sums.groupby("unit").size().tolist()


def strongest(shards, folder):
    parts = [occurrences.CodedShard(StoredIndex(folder), n) for n in range(len(shards))]
    return len(occurrences.strongest_of(parts, 7, 20))


def measured(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measured, function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--active", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        settings = (max(given.rows), given.units, given.active)
        every = apart(write_shards, given.texts, Path(scratch), *settings)[0]
        for rows in given.rows:
            shards, folder = every[: max(1, rows // SHARD_ROWS)], Path(scratch, f"merged-{rows}")
            types, seconds, memory = apart(ours, shards, folder)
            expected, peer_seconds, peer_memory = apart(peer, shards, folder)
            assert types == expected
            index, stored = StoredIndex(folder), sum(x.stat().st_size for x in folder.iterdir())
            print(
                f"{len(index):,} rows of {index.about['types']:,} types: {seconds:.1f} s and "
                f"{memory / 1024:,.0f} MB, which is {seconds / peer_seconds:.2f} and "
                f"{memory / peer_memory:.2f} of pandas'; {stored / 1e6:.1f} MB stored; a unit's 20 "
                f"strongest rows in {apart(strongest, shards, folder)[1]:.2f} s"
            )


if __name__ == "__main__":
    main()
