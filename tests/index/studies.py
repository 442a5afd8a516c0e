"""Small studies with an index, whose corpora are too large to be read whole."""

import json
import random
from pathlib import Path

import numpy as np
from scipy import sparse

from conceptgrid.concepts.index.shard_job import key_of
from conceptgrid.concepts.index.stored_shard import StoredShard
from tests.tiny_models import TEXT

WORDS = " ".join(TEXT).split()
ALGORITHMS = ["kmeans", {"name": "sae", "active": 3, "clusters": 12, "epochs": 4}]


def documents(seed, count=20, words=25):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(5, 2 * words))) for _ in range(count)]


def write_texts(path, texts):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def write_corpus(files=12):
    """Write data/00.jsonl and so on, of about 500 words each, and return all the texts."""
    texts = [documents(number) for number in range(files)]
    for number, own in enumerate(texts):
        write_texts(f"data/{number:02}.jsonl", own)
    return [text for own in texts for text in own]


def config(model, task=None, **concepts):
    section = {"layers": 2, "clusters": 6, "words": 600, "index": True, "held_out": False}
    return {
        "models": {"m": str(model)},
        "tasks": {"t": task or {"data": "data", "text": "text"}},
        "concepts": section | concepts,
        "report": {"paper": False, "explorer": False},
        "compute": {"shard_words": 1500},
    }


def stored_shards(cell):
    return [StoredShard(job.output) for job in cell.shards]


def all_codes(cell):
    """The (rows, units) codes of a cell's whole index."""
    parts = [shard.by_unit(key_of(cell.profile)).T for shard in stored_shards(cell)]
    return sparse.vstack(parts, "csr")


def indexed_texts(cell):
    tables = (shard.rows().spans for shard in stored_shards(cell))
    return [spans.passages[number] for spans in tables for number in np.unique(spans.passage)]
