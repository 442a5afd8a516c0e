"""Measures the card's peak, and then extraction, indexing, K-Means, Ward and the autoencoder.

A row's `share_of_peak` is the time that some necessary products would take at the peak, over the
time that was taken. Each measurement says which products it counts.
"""

import json
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from conceptgrid import cluster
from conceptgrid.cluster.prototypes import Prototypes
from conceptgrid.cluster.space import Space
from conceptgrid.cluster.twins.tiles import precision_for
from conceptgrid.cluster.vectors import group_sums
from conceptgrid.concepts.dictionaries.encoding import in_parts
from conceptgrid.concepts.index.encoding import LayerDictionary, encode_table
from conceptgrid.corpus.words.table import Words
from conceptgrid.models.batches import piece_budget
from tests.benchmarks import clustering_contenders as on_cpu
from tests.devices import peers
from tests.devices.dictionaries import random_coder
from tests.devices.materials import documents, mixtures, random_llama, table_of
from tests.devices.timing import OURS, Problem, race, timed


class Sizes(NamedTuple):
    """A pair is the least and the greatest size that a trial may choose."""

    width: int = 4096
    depth: int = 16
    latents: int = 65_536
    clusters: int = 16_000
    active: int = 32
    vocabulary: int = 16_000
    document: int = 400
    words: tuple[int, int] = (4_000, 1_000_000)
    matrix: int = 8192
    # The rest are for the fits, whose vectors are narrower than the model's states.
    columns: int = 768
    k: int = 600
    fitted_latents: int = 16_384
    rows: tuple[int, int] = (5_000, 500_000)
    ward_rows: tuple[int, int] = (2_000, 200_000)
    cpu_ward_rows: tuple[int, int] = (1_000, 20_000)  # scikit-learn stores every pair.


# The first half of an 8B model, and for a card with under 20 GB free that of a 1B model.
LARGE, SMALL = Sizes(), Sizes(2048, 8, 16_384, 4_000, matrix=4096, rows=(5_000, 200_000))
TINY = Sizes(32, 2, 256, 16, 4, 300, 20, (200, 200), 64, 16, 8, 32, (600, 700), *[(60, 60)] * 2)
EPOCHS = 4


class Corpus(NamedTuple):
    words: Words
    ids: torch.Tensor
    """(inputs, length) the same tokens, packed without padding."""


@dataclass
class Bench:
    folder: Path
    device: torch.device
    tiny: bool

    @cached_property
    def sizes(self):
        if self.tiny:
            return TINY
        return (
            LARGE if self.device.type == "cuda" and torch.cuda.mem_get_info()[0] > 2e10 else SMALL
        )

    @cached_property
    def dtype(self):
        """Cards before Ampere have no bfloat16."""
        old = self.device.type == "cuda" and not torch.cuda.is_bf16_supported(False)
        return "float16" if old else "bfloat16"

    @cached_property
    def runtime(self):
        sizes = self.sizes
        return random_llama(sizes.width, sizes.depth, sizes.vocabulary, self.dtype, self.device)

    def share_of_peak(self, seconds, **flops):
        """Give this field of a row if the peak was measured, perhaps by an earlier process."""
        if not (file := self.folder / "peak.json").exists():
            return {}
        peaks = json.loads(file.read_text())
        return {"share_of_peak": sum(n / peaks[kind] for kind, n in flops.items()) / seconds}

    def corpus(self, words):
        texts = documents(words, self.sizes.document, seed=1)
        ids = torch.tensor([*chain(*self.runtime.splitter.tokenizer(texts)["input_ids"])])
        length = len(ids) // len(texts)
        return Corpus(table_of(texts), ids[: length * len(texts)].view(-1, length))

    def race_the_model(self, contenders, seconds):
        """Race beside bare passes of the same tokens. The peak counts the blocks' weights."""
        model, sizes = self.runtime.model, self.sizes
        weights = sum(each.numel() for each in model.layers.parameters())

        def describe(corpus, _result, took):
            tokens = corpus.ids.numel()
            row = {"model": f"{sizes.depth} layers of {sizes.width} in {self.dtype}"}
            row |= {"tokens": tokens, "tokens_a_second": tokens / took}
            return row | self.share_of_peak(took, half=2 * weights * tokens)

        def bare(corpus):
            peers.bare_passes(model, corpus.ids, piece_budget(self.device))

        problem = Problem(self.corpus, sizes.words, describe)
        return race(self.device, problem, {"bare transformers": bare} | contenders, seconds)


def peak(bench, _seconds):
    """Large products of random matrices, and a large copy."""
    device, side, peaks = bench.device, bench.sizes.matrix, {}

    def best(run):
        return min(timed(device, lambda: [run() for _ in range(5)])[1] for _ in range(3)) / 5

    matrix, half = torch.randn(side, side).to(device), getattr(torch, bench.dtype)
    kinds = {"float32": "float32", "tf32": "TF32, if it has that", "half": bench.dtype}
    for kind, name in kinds.items():
        x = matrix.to(half) if kind == "half" else matrix
        with precision_for(torch.float32 if kind == "float32" else half):
            peaks[kind] = 2 * side**3 / best(partial(torch.mm, x, x, out=torch.empty_like(x)))
        yield {"product": name, "side": side, "tflops": peaks[kind] / 1e12}
    (bench.folder / "peak.json").write_text(json.dumps(peaks))
    source = matrix.repeat(4, 1)
    took = best(partial(torch.empty_like(source).copy_, source))
    yield {
        "copy": "on the device, read and written",
        "gb_a_second": 8 * source.numel() / took / 1e9,
    }
    yield {"copy": "to the host", "gb_a_second": 4 * matrix.numel() / best(matrix.cpu) / 1e9}


def extraction(bench, seconds):
    """From a table of words to their vectors on the host, tokenising included."""
    runtime = bench.runtime

    def ours(corpus):
        for part in in_parts(corpus.words, 8192):
            runtime.vectors(runtime.encode_rows(part), [bench.sizes.depth])

    return bench.race_the_model({OURS: ours}, seconds)


def indexing(bench, seconds):
    """From a table of words to a shard's files, as `IndexShard` does after reading its text."""
    from conceptgrid.concepts.index.stored_shard import write_rows, write_shard_codes

    runtime, sizes = bench.runtime, bench.sizes
    coder = random_coder(sizes.latents, sizes.width, sizes.active)
    space = Space(False, coder.centre, np.ones_like(coder.centre))
    units = np.arange(sizes.clusters)
    clusters = Prototypes(space, coder.encoder[: sizes.clusters], np.ones_like(units), units)

    def ours(dictionary, corpus):
        rows = corpus.words
        pieces, found = encode_table(
            runtime, rows, [LayerDictionary(dictionary, sizes.depth, "mean")]
        )
        with tempfile.TemporaryDirectory() as folder:
            write_rows(Path(folder), rows, np.arange(len(rows)), pieces, {})
            write_shard_codes(Path(folder), "0", *next(found))

    contenders = {
        f"{OURS}, {sizes.clusters:,} clusters": partial(ours, clusters),
        f"{OURS}, {sizes.latents:,} latents": partial(ours, replace(coder, by_piece=True)),
    }
    return bench.race_the_model(contenders, seconds)


def streamed_training(bench, seconds):
    """An autoencoder learns from every token's state, which never leaves the device."""
    runtime, sizes = bench.runtime, bench.sizes

    def states(words):
        for part in in_parts(words, 2**15):
            yield runtime.pooled(runtime.encode_rows(part).by_piece(), [sizes.depth])[sizes.depth]

    sample = next(states(bench.corpus(sizes.words[0]).words)).cpu().numpy()

    def ours(corpus):
        fitted = cluster.SparseAutoencoder(sizes.fitted_latents, sizes.active)
        fitted.fit_stream(sample, states(corpus.words), corpus.ids.numel())

    return bench.race_the_model({f"{OURS}, {sizes.fitted_latents:,} latents": ours}, seconds)


def race_clusterings(bench, contenders, sizes, power, seconds):
    """The peak counts each distance once, in float32: to every centre, or between all pairs."""
    k, width = bench.sizes.k, bench.sizes.columns

    def describe(points, labels, took):
        rows, (found, sums) = len(points), group_sums(points, labels)
        explained = (np.square(sums).sum(axis=1) / np.bincount(labels)[found]).sum()
        inertia = np.einsum("ij,ij->i", points, points).sum(dtype=np.float64) - explained
        row = {"rows": rows, "width": width, "k": k, "inertia_a_row": float(inertia) / rows}
        return row | bench.share_of_peak(
            took, float32=rows * width * (rows if power > 1 else 2 * k)
        )

    problem = Problem(lambda rows: mixtures(rows, width, 2 * k), sizes, describe, power)
    return race(bench.device, problem, contenders, seconds)


def kmeans(bench, seconds, cpu_peers=False):
    k = bench.sizes.k
    others = {
        "plain torch": partial(peers.plain_kmeans, k=k, device=bench.device),
        "FAISS": partial(peers.faiss_on_gpu, k=k),
        "cuML": partial(peers.cuml_kmeans, k=k),
    }
    if cpu_peers:
        others = {
            "scikit-learn": lambda points: on_cpu.scikit_learn_kmeans(k)(points),
            "FAISS": lambda points: on_cpu.faiss_kmeans(k)(points),
        }
    contenders = {OURS: cluster.KMeans(k).fit_predict} | others
    return race_clusterings(bench, contenders, bench.sizes.rows, 1, seconds)


def ward(bench, seconds, cpu_peers=False):
    k, sizes = bench.sizes.k, bench.sizes.cpu_ward_rows if cpu_peers else bench.sizes.ward_rows
    others = {"plain torch": partial(peers.plain_ward, k=k, device=bench.device)}
    if cpu_peers:
        others = {
            "scikit-learn": lambda points: on_cpu.scikit_learn_ward(k)(points),
            "fastcluster": lambda points: on_cpu.fastcluster_ward(k)(points),
        }
    return race_clusterings(bench, {OURS: cluster.Ward(k).fit_predict} | others, sizes, 2, seconds)


def autoencoder(bench, seconds):
    """All make the same passes over the rows. The peak counts the encoder's product in 16 bits."""
    sizes, device = bench.sizes, bench.device
    latents, active = sizes.fitted_latents, sizes.active
    make = partial(mixtures, width=sizes.columns, features=latents // 2)
    held_out = torch.from_numpy(make(2000, seed=1))

    def ours(points):
        coder = cluster.SparseAutoencoder(latents, active, epochs=EPOCHS).fit(points).dictionary_
        return lambda batch: torch.from_numpy(coder.rebuild(batch.cpu().numpy()))

    def describe(points, rebuild, took):
        with torch.no_grad():
            error = (rebuild(held_out.to(device)).cpu() - held_out).square().sum()
        fvu = float(error / (held_out - held_out.mean(0)).square().sum())
        row = {"rows": len(points), "width": sizes.columns, "latents": latents, "held_out_fvu": fvu}
        return row | bench.share_of_peak(took, half=2 * EPOCHS * points.size * latents)

    settings = {"latents": latents, "active": active, "epochs": EPOCHS, "device": device}
    contenders = {
        OURS: ours,
        "plain torch": partial(peers.plain_autoencoder, **settings),
        "sparsify": partial(peers.sparsify_autoencoder, **settings),
    }
    return race(device, Problem(make, sizes.rows, describe), contenders, seconds)


# Each has its share of the time. The model comes last, as it then stays on the device.
MEASUREMENTS = {
    "peak": (peak, 3),
    "kmeans": (kmeans, 10),
    "kmeans, CPU peers": (partial(kmeans, cpu_peers=True), 8),
    "ward": (ward, 12),
    "ward, CPU peers": (partial(ward, cpu_peers=True), 8),
    "autoencoder": (autoencoder, 15),
    "extraction": (extraction, 12),
    "indexing": (indexing, 17),
    "streamed training": (streamed_training, 15),
}
