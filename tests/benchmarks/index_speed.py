"""Indexing against bare batched passes: python -m tests.benchmarks.index_speed DATA

One shard's whole job is timed: reading, loading the model, tokenising, the pass, encoding and
writing. The peer gets its batches ready-made, with no overlap between windows, and only runs
transformers' model up to the same layer. It has the best of three batch sizes.
"""

import argparse
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModel, AutoTokenizer

from conceptgrid.concepts.index.stored_shard import StoredShard
from conceptgrid.engine.job import Graph, Job
from conceptgrid.models.batches import length_batches
from tests import planning

BUDGETS, TURNS = (512, 2048, 8192), 2


def bare_batches(tokenizer, texts, limit, budget):
    cut = tokenizer(texts, truncation=True, max_length=limit, return_overflowing_tokens=True)
    ids = cut["input_ids"]
    return [
        tokenizer.pad({"input_ids": [ids[number] for number in batch]}, return_tensors="pt")
        for batch in length_batches([len(each) for each in ids], budget)
    ]


@torch.inference_mode()
def bare_passes(model, batches):
    for batch in batches:
        model(**batch.to(model.device))


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a file of texts, all of which are indexed")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--layer", type=int, default=3)
    parser.add_argument("--unit", default="word")
    arguments = parser.parse_args()
    concepts = {"layers": arguments.layer, "unit": arguments.unit, "words": 2000, "index": True}
    config = {
        "models": {"model": arguments.model},
        "tasks": {"text": {"data": str(arguments.data.resolve()), "split": "all"}},
        "concepts": concepts | {"held_out": False},
    }
    with TemporaryDirectory() as folder, chdir(folder):
        job = planning.plan(config).concepts.cells[0].shards[0]
        for needed in Graph(job.needs).of(Job):
            needed.run()
        ours = [seconds(job.run)]
        shard = StoredShard(job.output)
        texts, rows = list(shard.rows().spans.passages.values()), len(shard)

        model = AutoModel.from_pretrained(
            arguments.model, num_hidden_layers=arguments.layer, dtype=torch.float32
        )
        model.config.use_cache = False
        tokenizer = AutoTokenizer.from_pretrained(arguments.model, padding_side="right")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        batches = partial(bare_batches, tokenizer, limit=job.model.size.positions)

        def trial(budget):
            some, tokens = [], 0
            for batch in batches(texts[:: len(texts) // 60 + 1], budget=budget):
                if tokens < 8192:
                    some.append(batch)
                    tokens += int(batch["attention_mask"].sum())
            return seconds(partial(bare_passes, model, some)) / tokens

        bare = partial(bare_passes, model, batches(texts, budget=min(BUDGETS, key=trial)))
        theirs = [seconds(bare)]
        for _ in range(TURNS - 1):
            ours.append(seconds(job.run))
            theirs.append(seconds(bare))
    print(f"{arguments.model}, layer {arguments.layer}: {rows:,} rows of {len(texts):,} passages")
    print(f"  indexing {min(ours):.1f} s, bare {min(theirs):.1f} s: {min(ours) / min(theirs):.2f}")


if __name__ == "__main__":
    main()
