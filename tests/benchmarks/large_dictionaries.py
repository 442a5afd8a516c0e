"""Large dictionaries against their plan: python -m tests.benchmarks.large_dictionaries

It runs a study of a tiny model with 16,000 clusters and 65,536 latents, and one with a quarter of
each, on the same made-up words. With --recall, it measures the search for neighbours instead, on
the token embeddings of a model.
"""

import argparse
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import euclidean_distances

from conceptgrid.concepts.profiles.layout import lay_out
from conceptgrid.concepts.profiles.neighbours import nearest_others
from conceptgrid.engine.cost import MB
from conceptgrid.engine.job import Job
from conceptgrid.engine.records import record_path
from conceptgrid.store.atomic import read_json
from conceptgrid.study.files import load_config
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress.stages import expected_seconds
from tests.workflow.project import conllu

UNITS = {"kmeans": 16_000, "sae": 65_536}
TYPES, SENTENCE_WORDS = 10_000, 20
ENDINGS = {"NOUN": "s", "VERB": "ing", "ADJ": "ous", "ADV": "ly", "X": ""}
MEASURES = ("seconds", "memory_mb", "disk_mb")


def write_inputs(folder, words, width):
    """Write a tagged corpus whose words follow Zipf's law, and a model with a token for each."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import BertConfig, BertForMaskedLM, PreTrainedTokenizerFast

    rng, tags = np.random.default_rng(0), list(ENDINGS) * (TYPES // len(ENDINGS))
    lexicon = [("".join(rng.choice(list("abdeiklmnoprtu"), 6)) + ENDINGS[x], x) for x in tags]
    shares = 1 / np.arange(10, 10 + TYPES)
    shape = (int(1.3 * words) // SENTENCE_WORDS, SENTENCE_WORDS)
    drawn = rng.choice(TYPES, shape, p=shares / shares.sum())
    (folder / "corpus.conllu").write_text(conllu([lexicon[n] for n in own] for own in drawn))

    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "mask")}
    pieces = dict.fromkeys([*special.values(), *(word for word, _ in lexicon)])
    core = Tokenizer(models.WordLevel({x: n for n, x in enumerate(pieces)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=core, **special).save_pretrained(folder / "model")
    sizes = {"hidden_size": width, "intermediate_size": width, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(pieces), num_hidden_layers=1, initializer_range=0.1, **sizes)
    torch.manual_seed(0)
    BertForMaskedLM(config).save_pretrained(folder / "model")


def write_config(folder, words, units, seeds):
    settings = {"kmeans": {}, "sae": {"epochs": 1}}
    algorithms = [{"name": name, "clusters": k} | settings[name] for name, k in units.items()]
    config = {
        "models": {"tiny": "model"},
        "tasks": {"words": {"data": "corpus.conllu", "labels": "upos"}},
        "seeds": list(range(seeds)),
        "concepts": {"layers": [1], "words": words, "algorithms": algorithms},
        "report": {"paper": False, "explorer": False},
        "compute": {"threads": 1},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


def measured(folder):
    """Run the study, and return a row for each job with what it took and what was planned."""
    command = [sys.executable, "-m", "conceptgrid", "run"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    with chdir(folder):
        plan = Plan(load_config([], {}), False)
        jobs = [job for job in plan.jobs.of(Job) if record_path(job).exists()]
        return pd.DataFrame([row_of(job, plan.config.compute) for job in jobs])


def row_of(job, compute):
    record = read_json(record_path(job))
    files = [file for path in job.outputs for file in (path, *path.rglob("*")) if file.is_file()]
    method = "".join(f" ({name})" for name in UNITS if f"-{name}-" in job.name and name != job.RULE)
    return {
        "rule": job.RULE + (" (random)" if getattr(job, "draws", ()) else method),
        "seconds": record["seconds"],
        "cpu_seconds": record["cpu_seconds"],
        "planned_seconds": expected_seconds([job], compute),
        "memory_mb": record["memory_mb"],
        "planned_memory_mb": job.cost.memory / MB,
        "disk_mb": sum(file.stat().st_size for file in files) / MB,
        "planned_disk_mb": job.stored / MB,
    }


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.1f}'.format)}", flush=True)


def compare_studies(folder, options):
    write_inputs(folder, options.words, options.width)
    found = []
    for part in options.parts:
        units = {name: UNITS[name] // part for name in options.algorithms}
        write_config(folder, options.words, units, options.seeds)
        jobs = measured(folder)
        found.append(jobs.groupby("rule", sort=False).mean())
        show(f"The mean job of each rule, with {units}", found[-1])
        whole = jobs.drop(columns="rule").sum()
        whole.update(jobs.filter(like="memory").max())
        shares = (f"{name} {whole[name] / whole[f'planned_{name}']:.2f}" for name in MEASURES)
        print("The whole study as a multiple of its plan:", ", ".join(shares))
    if len(found) > 1:
        factor = options.parts[0] / options.parts[-1]
        show(f"The growth with {factor:g} times the units", (found[-1] / found[0])[list(MEASURES)])


def measure_recall(model):
    """Token embeddings stand in for a dictionary: they are as many, and as spread out."""
    from transformers import AutoModel

    points = AutoModel.from_pretrained(model).get_input_embeddings().weight.detach().float().numpy()
    points = points - points.mean(axis=0)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    started = time.perf_counter()
    found = nearest_others(points)[0]
    searched = time.perf_counter()
    lay_out(points, found)
    mapped = time.perf_counter()
    asked = np.random.default_rng(0).choice(len(points), 500, replace=False)
    squares = euclidean_distances(points[asked], points, squared=True)
    squares[np.arange(len(asked)), asked] = np.inf
    true = np.argsort(squares, axis=1)[:, : found.shape[1]]
    recall = (found[asked, :, None] == true[:, None]).any(axis=1).mean()
    print(f"{len(points):,} points of width {points.shape[1]}: recall {recall:.1%}")
    print(f"neighbours {searched - started:.1f} s, map {mapped - searched:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=70_000)
    parser.add_argument("--width", type=int, default=32)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--parts", type=int, nargs="+", default=[4, 1], help="what divides K")
    parser.add_argument("--algorithms", nargs="+", choices=UNITS, default=list(UNITS))
    parser.add_argument("--folder", type=Path, help="where to keep the study")
    parser.add_argument("--recall", metavar="MODEL")
    options = parser.parse_args()
    if options.recall:
        return measure_recall(options.recall)
    with TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(exist_ok=True)
        compare_studies(folder, options)


if __name__ == "__main__":
    main()
