"""Finished jobs' peak memory against their requests: python -m tests.benchmarks.resources FOLDER"""

import argparse
from pathlib import Path

import pandas as pd

from conceptgrid.store.atomic import read_json


def peaks(folder):
    """A row for each job that finished in a project: its rule, and its peak and request in MB."""
    records = {path: read_json(path) for path in folder.glob("results/benchmarks/*/*.json")}
    rows = [
        (path.parent.name, round(record["memory_mb"]), record["requested_mb"])
        for path, record in records.items()
        if record.get("requested_mb")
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
