"""Time, peak memory, inertia and alignment of our clustering and its peers, on real activations.

    python -m tests.benchmarks.clustering
    python -m tests.benchmarks.clustering kmeans efforts --layers 0 6 12 --words 100000

Every contender runs in a process of its own with the same threads. Its time runs from vectors in
memory to a label for every row; its peak memory includes the imports and the vectors.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from tests.benchmarks.clustering_contenders import CASES, OURS, SAME_PARTITION, WORDS

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def peak_mb():
    # On Linux, getrusage would report the parent's peak if that is higher.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def contend(case, name, path, k, settings):
    cluster = CASES[case][name](k, **settings)
    if path.suffix == ".zarr":
        import zarr

        X = zarr.open(path, mode="r")
    else:
        X = np.load(path)
    started, cpu = time.perf_counter(), time.process_time()
    labels = cluster(X)
    return labels, time.perf_counter() - started, time.process_time() - cpu, peak_mb()


def inertia(X, labels):
    """Around each cluster's own mean, in float64, so that all contenders are measured alike."""
    members = (X[labels == label].astype(float) for label in np.unique(labels))
    return sum(((rows - rows.mean(axis=0)) ** 2).sum() for rows in members)


def run_case(case, layer, options, folder):
    """Print one table, and return whether the partitions that must agree do."""
    import zarr
    from tests.benchmarks.activations import vectors

    from conceptgrid.concepts.alignment import Overlap, TaggedCorpus

    # By default the cases share one extraction, and the smaller ones take its first rows.
    extracted = vectors(options.model, layer, options.words or max(WORDS.values()))
    X, words, tags = (part[: options.words or WORDS[case]] for part in extracted)
    corpus = TaggedCorpus(words, tags)
    array, store = folder / "vectors.npy", folder / "vectors.zarr"
    np.save(array, X)
    if options.zarr:
        zarr.create_array(store, data=X, chunks=(1024, X.shape[1]), overwrite=True)
    print(
        f"\n{case}: {options.model} layer {layer}, {len(X):,} words, K = {options.clusters}, "
        f"{options.threads} threads\n{'':28}{'seconds':>8}{'CPU s':>8}{'peak MB':>9}"
        f"{'inertia':>13}{'alignment':>11}{'speed':>9}{'inertia':>9}"
    )
    first, agree = None, True
    for name in CASES[case]:
        is_ours = name.startswith(OURS)
        if options.only_ours and not is_ours:
            continue
        path = store if options.zarr and is_ours else array
        settings = {"device": options.device, "memory_mb": options.memory_mb}
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            job = process.submit(contend, case, name, path, options.clusters, settings)
            try:
                labels, seconds, cpu, peak = job.result()
            except ModuleNotFoundError as error:
                print(f"{name:28}skipped: {error.name} is not installed")
                continue
        spread = inertia(X, labels)
        alignment = Overlap(corpus, np.arange(len(X)), labels).scores("token", 0.95).alignment
        first = first or (labels, seconds, spread)
        print(
            f"{name:28}{seconds:8.1f}{cpu:8.1f}{peak:9,.0f}{spread:13,.0f}{alignment:11.3f}"
            f"{first[1] / seconds:8.1f}x{spread / first[2] - 1:+9.2%}",
            flush=True,
        )
        if case in SAME_PARTITION and labels is not first[0]:
            pairs = set(zip(labels.tolist(), first[0].tolist(), strict=True))
            agree = len(pairs) == len(set(labels)) == len(set(first[0]))
            print(f"same partition: {'yes' if agree else 'NO'}")
    return agree


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; default: ward kmeans")
    parser.add_argument("--model", default="google-bert/bert-base-cased")
    parser.add_argument("--layers", type=int, nargs="+", default=[12])
    parser.add_argument("--words", type=int, help=f"default: {WORDS}")
    parser.add_argument("--clusters", type=int, default=600)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--memory-mb", type=float, help="our memory budget")
    parser.add_argument("--zarr", action="store_true", help="ours reads from a Zarr store")
    parser.add_argument("--only-ours", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()!r}; choose from {', '.join(CASES)}")
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(options.threads)))
    with tempfile.TemporaryDirectory() as folder:
        agree = [
            run_case(case, layer, options, Path(folder))
            for case in options.cases or ["ward", "kmeans"]
            for layer in options.layers
        ]
    sys.exit(0 if all(agree) else 1)


if __name__ == "__main__":
    main()
