"""Time, peak memory, inertia and alignment of our clustering and its peers, on real activations.

    python -m tests.benchmarks.clustering
    python -m tests.benchmarks.clustering efforts --model FOLDER --layer 6 --words 100000

Every contender runs in a process of its own with the same threads. Its time runs from vectors in
memory (in the large runs, on disk) to a label for every row; its peak memory includes the imports
and the vectors.
"""

import argparse
import multiprocessing
import os
import re
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np

from conceptgrid.activations.stored import PART_ROWS, open_layer
from conceptgrid.engine.machine import cores, peak_mb
from conceptgrid.store.arrays import SelectedRows
from tests.benchmarks.clustering_contenders import (
    CASES,
    NEVER_STOPPED,
    OURS,
    PATIENCE,
    SAME_PARTITION,
)
from tests.benchmarks.clustering_runs import LARGE_RUNS, RUNS, Vectors

REPEATED_SECONDS = 10
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def rows_of(run, folder):
    store = open_layer(folder, run.layer)
    return store if run.words == len(store) else SelectedRows(store, np.arange(run.words))


def parts(rows):
    return (slice(start, start + PART_ROWS) for start in range(0, len(rows), PART_ROWS))


def contend(run, folder, contender, settings, limit):
    cluster = contender(run.clusters, **settings)
    X = stored = rows_of(run, folder)
    if not run.at_scale:
        X = np.empty(stored.shape, np.float32)
        for part in parts(stored):
            X[part] = stored[part]
    signal.setitimer(signal.ITIMER_REAL, limit)  # The signal ends this process. 0 sets none.
    started, cpu = time.perf_counter(), time.process_time()
    labels = np.asarray(cluster(X), np.int64)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return labels, time.perf_counter() - started, time.process_time() - cpu, peak_mb()


def timed(run, folder, contenders, options):
    """Each one's labels and median costs. They take turns, so that all meet the same noise."""
    settings, found = {"device": options.device, "memory_mb": options.memory_mb}, {}
    due = list(contenders)
    for _ in range(options.repeats):
        for name in due:
            peers = [each[0][1] for other, each in found.items() if not other.startswith(OURS)]
            patience = 0 if name.startswith(NEVER_STOPPED) else PATIENCE.get(run.case, 0)
            limit, started = patience * min(peers, default=0), time.perf_counter()
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                given = run, folder, contenders[name], settings, limit
                try:
                    result = process.submit(contend, *given).result()
                    found.setdefault(name, []).append(result)
                except ModuleNotFoundError as error:
                    print(f"{name:30}skipped: {error.name} is not installed")
                except BrokenProcessPool:
                    if not 0 < limit < time.perf_counter() - started:
                        raise
                    print(f"{name:30}stopped after {limit:.1f} s", flush=True)
        due = [name for name, results in found.items() if results[0][1] < REPEATED_SECONDS]
    return {
        name: (results[0][0], *np.median([each[1:] for each in results], axis=0))
        for name, results in found.items()
    }


def inertia(rows, labels):
    """Around each cluster's own mean, in float64, so that all contenders are measured alike."""
    from scipy.sparse import eye_array

    labels = np.unique(labels, return_inverse=True)[1]
    members, sums, squares = eye_array(labels.max() + 1, format="csr"), 0, 0
    for part in parts(rows):
        x = rows[part].astype(float)
        sums += members[labels[part]].T @ x
        squares += np.vdot(x, x)
    return squares - ((sums**2).sum(axis=1) / np.bincount(labels)).sum()


def compare(run, options):
    """Print one table, and return whether the partitions that must agree do."""
    from conceptgrid.cluster.codes import one_hot
    from conceptgrid.concepts.alignment.overlap import Overlap, TaggedCorpus
    from tests.benchmarks.activations import stores

    folder, words = stores(*run.vectors, options.data)
    corpus = TaggedCorpus(words.word[: run.words], words.tag[: run.words])
    title = f"{run.vectors.model} layer {run.layer}, {run.words:,} words, K = {run.clusters:,}"
    print(
        f"\n{run.case}: {title}, {options.threads} threads\n{'':30}{'seconds':>8}{'CPU s':>8}"
        f"{'peak MB':>9}{'clusters':>10}{'inertia':>15}{'alignment':>11}{'time':>9}{'inertia':>9}"
    )
    first, agree = None, True
    contenders = {
        n: c for n, c in CASES[run.case].items() if n.startswith(OURS) or not run.at_scale
    }
    contenders = {n: c for n, c in contenders.items() if re.search(options.matching, n)}
    for name, (labels, seconds, cpu, peak) in timed(run, folder, contenders, options).items():
        spread = inertia(rows_of(run, folder), labels)
        overlap = Overlap(corpus, np.arange(run.words), one_hot(labels))
        alignment = overlap.scores("token", 0.95).alignment
        first = first or (labels, seconds, spread)
        print(
            f"{name:30}{seconds:8.2f}{cpu:8.1f}{peak:9,.0f}{len(np.unique(labels)):10,}"
            f"{spread:15,.0f}{alignment:11.3f}"
            f"{seconds / first[1]:8.2f}x{spread / first[2] - 1:+9.2%}",
            flush=True,
        )
        if run.case in SAME_PARTITION and labels is not first[0]:
            pairs = set(zip(labels.tolist(), first[0].tolist(), strict=True))
            same = len(pairs) == len(set(labels)) == len(set(first[0]))
            agree &= same
            print(f"same partition: {'yes' if same else 'NO'}")
    return agree


def varied(run, options):
    """The run on the model, layer and number of words that the user asked for."""
    layer = run.layer if options.layer is None else options.layer
    model, words = options.model or run.vectors.model, options.words or run.words
    has_them = model == run.vectors.model and layer in run.vectors.layers
    if not has_them or words > run.vectors.words:
        run = run._replace(vectors=Vectors(model, (layer,), words))
    return run._replace(layer=layer, words=words, clusters=options.clusters or run.clusters)


def main():
    known = RUNS | LARGE_RUNS
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("runs", nargs="*", help=f"of {', '.join(known)}; default: the quick ones")
    parser.add_argument("--model")
    parser.add_argument("--layer", type=int)
    parser.add_argument("--words", type=int)
    parser.add_argument("--data", help="a tagged corpus in place of EWT")
    parser.add_argument("--clusters", type=int)
    parser.add_argument("--threads", type=int, default=cores())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--memory-mb", type=float, help="our memory budget")
    parser.add_argument("--repeats", type=int, default=1, help="of what takes under 10 seconds")
    parser.add_argument("--matching", default="", help="a pattern for the contenders' names")
    options = parser.parse_args()
    if unknown := set(options.runs) - set(known):
        parser.error(f"unknown run {unknown.pop()!r}; choose from {', '.join(known)}")
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(options.threads)))
    runs = (varied(run, options) for name in options.runs or RUNS for run in known[name])
    agree = [compare(run, options) for run in dict.fromkeys(runs)]
    sys.exit(0 if all(agree) else 1)


if __name__ == "__main__":
    main()
