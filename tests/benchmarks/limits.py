"""What share of this processor's limit our work reaches: python -m tests.benchmarks.limits

A limit is the speed of the fastest library in one large product. Work counts the products of a
model's layers, of each pair of words once for Ward, and of one plain iteration for K-Means.
"""

import time
from functools import partial

import numpy as np
import torch

from conceptgrid.activations.stored import open_layer
from conceptgrid.cluster import KMeans, Ward
from conceptgrid.cluster.kernels import sieve
from conceptgrid.cluster.kernels.byte_codes import encoder
from conceptgrid.cluster.kernels.byte_products import KERNELS
from conceptgrid.cluster.kernels.machine_code import has
from conceptgrid.models.products import linear
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from tests.benchmarks.activations import stores
from tests.benchmarks.clustering_runs import BERT

WORDS, CLUSTERS = 20_000, 600


def main():
    folder, words = stores(BERT.model, (12,), 100_000)
    X = open_layer(folder, 12)[:]
    width, a, b = X.shape[1], torch.randn(4096, 2048), torch.randn(2048, 2048)
    bytes_a, bytes_b = a.to(torch.int8), b.to(torch.int8)
    products = {
        "float32": [lambda: a @ b, lambda: linear(a, b), lambda: a.numpy() @ b.numpy()],
        "int8": [lambda: torch._int_mm(bytes_a, bytes_b)],
    }

    def seconds(work):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    def report(name, kind, operations, work):
        """The best of five turns each."""
        turns = np.array([[seconds(each) for each in (work, *products[kind])] for _ in range(5)])
        speed, limit = operations / turns[:, 0].min(), 2 * len(a) * b.numel() / turns[:, 1:].min()
        print(f"{name:24}{speed / 1e9:7.0f} of {limit / 1e9:5.0f} in {kind}: {speed / limit:.0%}")

    print("billions of operations a second")
    runtime, sample = Runtime.load(ModelSource(BERT.model)), words.take(np.arange(4000))
    encoded = runtime.encode(sample.by_sentence(sample.word))
    weights = sum(each.numel() for each in runtime.model.encoder.parameters())
    pieces = sum(len(each.ids) for each in encoded.inputs)
    report("extraction", "float32", 2 * weights * pieces, lambda: runtime.vectors(encoded, [12]))

    places = np.arange(WORDS // 4)
    codes = encoder(torch.from_numpy(X))(places)
    for name, kernel in KERNELS.items():
        if has(kernel.feature):
            coded = sieve.Sieve(kernel, len(places), width)
            coded[places] = codes
            sift = partial(coded.passing, codes, slice(0, len(places)))
            report(f"the sieve, {name}", "int8", 2 * width * len(places) ** 2, sift)
    report("Ward", "int8", width * WORDS**2, lambda: Ward(CLUSTERS).fit(X[:WORDS]))
    report("K-Means", "float32", 2 * X.size * CLUSTERS, lambda: KMeans(CLUSTERS).fit(X))


if __name__ == "__main__":
    main()
