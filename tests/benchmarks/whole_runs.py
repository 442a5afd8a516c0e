"""Times whole runs of today's code and of an earlier commit's."""

import compileall
import io
import os
import subprocess
import sys
import tarfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd
import yaml

from conceptgrid.store.atomic import read_json

ROOT = Path(__file__).parents[2]


def check_out(commit, folder):
    done = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


def run(checkout, folder, config, *arguments, command="run"):
    """The seconds that the command takes, and what it prints."""
    if config:
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "conceptgrid", command, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(checkout / "workflow")},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started, done.stdout + done.stderr


def timed_run(checkout, folder):
    """Run the config.yaml in a folder with a checkout's code, and return the seconds."""
    compileall.compile_dir(checkout / "workflow" / "conceptgrid", quiet=1)  # As pip does.
    return run(checkout, folder, None)[0]


def show_rules(studies):
    """Print the CPU seconds of each rule's jobs, with a column for each named study's folder."""
    columns = {name: Counter() for name in studies}
    for name, folder in studies.items():
        for path in folder.glob("results/benchmarks/*/*.json"):
            columns[name][path.parent.name] += read_json(path)["cpu_seconds"]
    table = pd.DataFrame(columns).sort_values(list(studies)[-1], ascending=False)
    table.loc["all jobs"] = table.sum()
    print(table.round(1).to_string(na_rep=""))
