"""Kills at the start, middle and end of every rule: python -m tests.benchmarks.kills

In a fresh and in an edited study, of Snakemake alone and of its whole group. By default one study
takes a kill in each rule in turn, each followed by a plain rerun. With --apart every kill gets a
study of its own, which takes hours; --sample N draws some of those.
"""

import argparse
import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from conceptgrid.engine.machine import cores
from conceptgrid.store.atomic import remove
from tests.workflow import every_kind, forked
from tests.workflow.kills import MOMENTS, VICTIMS, edit, run_through

CONFIG = every_kind.CONFIG | {
    "compute": {"shard_words": 8000, "separate_restarts": True},
    "tuning": every_kind.CONFIG["tuning"] | {"words": 1000},
    "concepts": {
        "layers": [2],
        "phrases": {"longest": 2},
        "algorithms": [
            {"name": "kmeans", "restarts": 2, "words": 600},
            {"name": "ward", "variants": ["tuned"], "words": 400},
            {"name": "sae", "variants": ["untrained"], "words": 400, "active": 2},
        ],
        "clusters": [6],
        "held_out": {"words": 300},
    },
    "interventions": {"algorithms": ["ward"], "words": 100},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--apart", action="store_true")
    parser.add_argument("--sample", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        starts = {"fresh": every_kind.create(root / "fresh", CONFIG, sentences=1500)}
        starts["edited"] = starts["fresh"].copy(root / "edited")
        rules = sorted(starts["edited"].ran())
        for project in starts.values():
            edit(project)
            every_kind.embed(project.folder)
        # An edit reruns only some jobs of a rule, but at least one; but for the random weights.
        remove(next(starts["edited"].folder.glob("results/models/*-untrained-*")))
        unbroken = starts["edited"].copy(root / "unbroken")
        assert sorted(unbroken.ran()) == rules
        expected = every_kind.tables(unbroken.folder / "results")
        groups = [[rule] for rule in rules] if arguments.apart or arguments.sample else [rules]
        cases = list(product(starts, VICTIMS, MOMENTS, groups))
        cases = random.Random(0).sample(cases, arguments.sample) if arguments.sample else cases

        def survives(number):
            start, victim, moment, group = cases[number]
            project, outcome = starts[start].copy(root / str(number)), "the same tables"
            try:
                run_through(project, dict.fromkeys(group, (victim, moment)), forked.afresh)
                every_kind.assert_same(every_kind.tables(project.folder / "results"), expected)
            except AssertionError as error:
                outcome = f"FAILED\n{error}"
            where = group[0] if len(group) == 1 else f"{len(group)} rules"
            print(f"{start:7}{victim:15} at the {moment:7}of {where}: {outcome}", flush=True)
            return len(group) * (outcome == "the same tables")

        with ThreadPoolExecutor(cores()) as pool:
            survived = sum(pool.map(survives, range(len(cases))))
    kills = sum(len(case[-1]) for case in cases)
    print(f"{survived} of {kills} kills were survived")
    sys.exit(survived < kills)


if __name__ == "__main__":
    main()
