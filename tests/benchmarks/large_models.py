"""Memory and precision of models: python -m tests.benchmarks.large_models [memory] [precision]

`memory` writes a Llama of 1.1 billion random weights in bfloat16, which takes 2.2 GB of disk.
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import torch
import transformers
from sklearn.metrics import euclidean_distances

from conceptgrid.cluster import KMeans
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.engine.machine import peak_mb
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.study.files import bundle
from tests.tiny_models import _tokenizer

SIZES = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 22}
SIZES |= {"num_attention_heads": 32, "num_key_value_heads": 4, "vocab_size": 32000}
LINES = (bundle() / "resources" / "example.txt").read_text().splitlines()
SENTENCES = [split_words(line) for line in LINES if line]


def save(folder):
    with torch.device("meta"):
        config = transformers.LlamaConfig(**SIZES)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    noise = 0.02 * torch.randn(32000 * 2048, dtype=torch.bfloat16)
    for number, weight in enumerate(model.to_empty(device="cpu").parameters()):
        weight.data.copy_(noise.roll(number)[: weight.numel()].view_as(weight) + (weight.ndim == 1))
    model.save_pretrained(folder)
    _tokenizer("bytes").save_pretrained(folder)


def load_and_read(folder, dtype, layer):
    """Megabytes: the peak above the imports, and the weights that the layer is made from."""
    assert transformers.LlamaModel  # Its import is no part of the model.
    before = psutil.Process().memory_info().rss / 2**20
    runtime = Runtime.load(ModelSource(folder, dtype=dtype), deepest=layer)
    runtime.vectors(runtime.encode(SENTENCES[:1]), [layer])
    parts = [runtime.model.embed_tokens, *runtime.traits.blocks[:layer]]
    return peak_mb() - before, sum(w.nbytes for part in parts for w in part.parameters()) / 2**20


def memory():
    def apart(function, *arguments):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()

    with tempfile.TemporaryDirectory() as folder:
        apart(save, Path(folder))
        for dtype, layer in [("bfloat16", 22), ("bfloat16", 6), ("float32", 22), ("float16", 11)]:
            peak, needed = apart(load_and_read, folder, dtype, layer)
            share = f"{peak / needed:.2f} × {needed:,.0f}"
            print(f"  {dtype:9} layer {layer:2}: {peak:6,.0f} MB, {share}", flush=True)


def precision(name="google-bert/bert-base-cased", layer=6, sentences=250):
    found = {}
    for dtype in ("float32", "bfloat16"):
        runtime = Runtime.load(ModelSource(name, dtype=dtype), deepest=layer)
        start = time.perf_counter()
        vectors = runtime.vectors(runtime.encode(SENTENCES[:sentences]), [layer])[layer]
        found[dtype] = vectors, time.perf_counter() - start
    (full, slow), (half, fast) = found.values()
    centres = KMeans(100, random_state=0).fit(full).cluster_centers_
    same = np.equal(*(euclidean_distances(each, centres).argmin(1) for each in (full, half))).mean()
    error = np.median(np.linalg.norm(half - full, axis=1) / np.linalg.norm(full, axis=1))
    print(f"  {name}, layer {layer}, {len(full):,} words: bfloat16 is {slow / fast:.2f} × as fast,")
    print(f"  with a median error of {error:.1%}, and {same:.2%} of words in the same concept")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["memory", "precision"]:
        {"memory": memory, "precision": precision}[part]()
