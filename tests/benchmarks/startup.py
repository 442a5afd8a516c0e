"""Whole runs against an earlier release: python -m tests.benchmarks.startup CHECKOUT [NAME ...]

CHECKOUT is a folder with that release's code. Models must have been downloaded.
"""

import argparse
import compileall
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tests.benchmarks.whole_runs import ROOT, run


def grid(layers, clusters, **more):
    return {
        "models": {"bert": "distilbert/distilbert-base-cased"},
        "tasks": {"pos": {"data": str(ROOT / "resources/example.conllu"), "labels": "xpos"}},
        "concepts": {"layers": layers, "clusters": clusters, "algorithms": "kmeans"} | more,
    }


def small(checkout, folder):
    layers = [1, 2, 3, 4, 5, 6]
    run(checkout, folder, grid(layers, [10], held_out=False))
    config = grid(layers, [20, 40, 60, 80], held_out=False)
    yield "24 small clusterings", run(checkout, folder, config)[0]
    yield "nothing to do after them", run(checkout, folder, config)[0]


def dry(checkout, folder):
    config = grid([1, 2, 3, 4, 5, 6], list(range(10, 135)))
    seconds, said = run(checkout, folder, config, "--dry-run")
    print(checkout, "plans", re.findall(r"total +(\d+)", said)[0], "jobs")
    yield "a dry run", seconds
    yield "`plan` in its place", run(checkout, folder, config, command="plan")[0]


def steps(checkout, folder):
    """Time the jobs that extract and cluster, by their own records."""
    tasks = {
        "tagged sentences": {"data": "ud-english-ewt", "labels": "xpos"},
        "short texts": {"data": "sst2-sentences"},
        "books": {"data": "gutenberg-cats"},
    }
    for name, task in tasks.items():
        methods = ["kmeans", "ward", "leaders", "sae"] if "labels" in task else ["kmeans"]
        algorithms = [{"name": method, "scale": "standard"} for method in methods]
        config = grid([6], [600], words=20_000, held_out=False, algorithms=algorithms)
        config |= {"tasks": {"task": task}, "report": {"explorer": False, "paper": False}}
        run(checkout, folder, config)
        costs = pd.read_csv(folder / "results/tables/costs.tsv", sep="\t")
        for step, seconds in costs.groupby("step", sort=False)["seconds"].sum().items():
            if step == "word vectors" or ("labels" in task and step.startswith("clustering")):
                yield f"{name}, {step}", seconds


def example(checkout, folder):
    yield "each one's own example", run(checkout, folder, None)[0]
    yield "nothing to do after it", run(checkout, folder, None)[0]


def main():
    known = {"small": small, "dry": dry, "steps": steps, "example": example}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*", default=list(known), help=", ".join(known))
    arguments = parser.parse_args()
    for checkout in (arguments.checkout, ROOT):  # As pip does for a wheel.
        compileall.compile_dir(checkout / "workflow" / "conceptgrid", quiet=1)
    for name in arguments.names:
        seconds = []
        for checkout in (arguments.checkout.absolute(), ROOT):
            with TemporaryDirectory() as folder:
                seconds.append(dict(known[name](checkout, Path(folder))))
        for (what, then), now in zip(seconds[0].items(), seconds[1].values(), strict=True):
            print(f"{what:40}{then:7.1f} s then{now:7.1f} s now{then / now:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
