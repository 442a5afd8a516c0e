"""A study of 8,000 concepts against one of 1,000: python -m tests.benchmarks.many_concepts

Each is a whole run in a new folder: K-Means on 50,000 made-up words of a tiny model, with the
default held-out scores, tables, figures and explorer. The model takes next to no time, so the ratio
shows how the rest grows with K. With --release, that commit's code runs both studies too.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.benchmarks.large_dictionaries import write_inputs
from tests.benchmarks.whole_runs import ROOT, check_out, show_rules, timed_run

CLUSTERS, WORDS, WIDTH = (1000, 8000), 50_000, 32


def write_study(folder, inputs, clusters):
    config = {
        "models": {"tiny": str(inputs / "model")},
        "tasks": {"words": {"data": str(inputs / "corpus.conllu"), "labels": "upos"}},
        "concepts": {"layers": [1], "words": WORDS, "algorithms": "kmeans", "clusters": [clusters]},
    }
    folder.mkdir()
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", metavar="COMMIT")
    release = parser.parse_args().release
    with TemporaryDirectory() as name:
        write_inputs(scratch := Path(name), WORDS, WIDTH)
        checkouts = {"today": ROOT}
        if release:
            checkouts[release] = check_out(release, scratch / "release")
        for code, checkout in checkouts.items():
            folders = {k: write_study(scratch / f"{code}-{k}", scratch, k) for k in CLUSTERS}
            few, many = (timed_run(checkout, folder) for folder in folders.values())
            show_rules({f"K = {k:,}": folder for k, folder in folders.items()})
            print(f"{code}: {few:.1f} s, then {many:.1f} s: {many / few:.2f} times", flush=True)


if __name__ == "__main__":
    main()
