"""Finished jobs' peak memory against their requests: python -m tests.benchmarks.resources FOLDER"""

import argparse
import re
from pathlib import Path

import pandas as pd


def peaks(folder):
    """A row for each job that finished in a project: its rule, and its peak and request in MB."""
    rows = [
        (log.parent.name, int(found[1]), int(found[2]))
        for log in folder.glob("results/logs/*/*.log")
        if (found := re.search(r"^Peak memory: (\d+) MB of (\d+) MB$", log.read_text(), re.M))
    ]
    return pd.DataFrame(rows, columns=["rule", "peak", "request"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[Path()])
    jobs = pd.concat(map(peaks, parser.parse_args().folders), ignore_index=True)
    if jobs.empty:
        parser.error("no job has finished there")
    jobs["share"] = jobs["peak"] / jobs["request"]
    print("For each rule, the job that came closest to its request")
    closest = jobs.loc[jobs.groupby("rule")["share"].idxmax()]
    print(closest.to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
