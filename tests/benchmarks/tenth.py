"""Fitting a tenth against fitting all: python -m tests.benchmarks.tenth FOLDER

It takes as many tagged words as the paper has from the silver part of the Parallel Meaning Bank.
One study fits K-Means to all of them. The other fits a tenth, and indexes them all. Both are
aligned over the same words, and scored on the same held-out ones. The seeds are those of K-Means,
so the tenth is the same for all of them. A run that is stopped goes on in FOLDER.
"""

import argparse
import json
import random
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.tasks import read_sentences
from conceptgrid.engine.execution.script import run_recorded
from conceptgrid.engine.job import Graph, Job
from conceptgrid.store.atomic import read_json
from tests.planning import plan

DATA = Path(__file__).parents[3] / "shared/data/pmb-sem-0.1.0/silver.conll.gz"
FILES, HELD_OUT_WORDS = 50, 20_000
ALIGNMENT = ["alignment", "coverage", "score", "shuffled_score"]


def drawn(sentences, words):
    """Return a random choice of the sentences that has up to so many words, in their order."""
    order = random.Random(0).sample(range(len(sentences)), len(sentences))
    fits = np.cumsum([len(sentences[number].words) for number in order]) <= words
    return [sentences[number] for number in sorted(order[: fits.sum()])]


def write_sentences(path, sentences):
    path.parent.mkdir(exist_ok=True)
    lines = (json.dumps({"words": each.words, "tags": each.tags}) + "\n" for each in sentences)
    path.write_text("".join(lines))


def write_splits(data, words):
    """Write splits that share no near copies, so that neither study has to leave any text out."""
    splits = read_sentences(Task(data=str(data)), 0)
    train = drawn(splits.train, words)
    for number, own in enumerate(np.array_split(np.arange(len(train)), FILES)):
        write_sentences(Path(f"train/{number:02}.jsonl"), [train[n] for n in own])
    write_sentences(Path("test.jsonl"), drawn(splits.test, min(words, HELD_OUT_WORDS)))


def measure(name, settings, args):
    """Run only the jobs of the scores, and yield a row for each seed."""
    task = {"data": {"train": "train", "test": "test.jsonl"}, "text": "words", "labels": "tags"}
    config = {
        "study": name,
        "seeds": list(range(args.seeds)),
        "models": {"model": args.model},
        "tasks": {"sem": task | {"near_copies": "ignore"}},
        "concepts": {"layers": args.layer, "clusters": args.clusters} | settings,
    }
    cells = plan(config).concepts.cells
    for job in Graph(job for cell in cells for job in (cell.align, cell.score)).of(Job):
        if not job.output.exists():
            started = time.perf_counter()
            run_recorded(job)
            print(f"{name}: {job.RULE} took {time.perf_counter() - started:.1f} s", flush=True)
    for cell in cells:
        held = read_json(cell.score.output)["measures"]
        by_token, by_type = read_json(cell.align.output / "scores.json")
        yield (
            {"fit": name, "seed": cell.columns["seed"], "fitted_words": held["words"]}
            | {"aligned_words": by_token["words"], "held_out": cell.score.held_out.held.text.name}
            | {key: held[key] for key in ("held_out_words", "accuracy", "fvu")}
            | {key: by_token[key] for key in ALIGNMENT}
            | {"score_by_type": by_type["score"]}
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--layer", type=int, default=3)
    parser.add_argument("--words", type=int, default=906_000)
    parser.add_argument("--clusters", type=int, default=600)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    data = args.data.resolve()
    args.folder.mkdir(parents=True, exist_ok=True)
    with chdir(args.folder):
        write_splits(data, args.words)
        studies = {"tenth": {"words": args.words // 10, "index": True}, "all": {}}
        table = pd.DataFrame(row for each in studies.items() for row in measure(*each, args))
    if table[["aligned_words", "held_out"]].nunique().max() > 1:
        raise SystemExit(f"The studies were not scored on the same words:\n{table.to_string()}")
    print(table.drop(columns="held_out").round(4).to_string(index=False))
    measures = table.groupby("fit")[["accuracy", "fvu", *ALIGNMENT, "score_by_type"]]
    means, ranges = measures.mean(), measures.max() - measures.min()
    summary = means.T.assign(change=means.loc["tenth"] - means.loc["all"])
    print(summary.join(ranges.T.add_prefix("range_of_seeds_")).round(4).to_string())


if __name__ == "__main__":
    main()
