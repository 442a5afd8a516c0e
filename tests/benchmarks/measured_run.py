"""Runs a study with the real command, and sets what it took beside what `plan` said."""

import json
import subprocess
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path

import pandas as pd
import psutil
import yaml

from conceptgrid.engine.cost import MB
from conceptgrid.engine.job import Job
from conceptgrid.engine.records import read_record
from conceptgrid.study.disk.space import size_of
from tests import planning

COMMAND = [sys.executable, "-m", "conceptgrid"]


def watched(folder, *arguments):
    """Run a command. Return its output, its seconds, and the peak MB of Snakemake's process."""
    started, peak = time.perf_counter(), 0
    with (folder / "output.txt").open("w") as output:
        command = [*COMMAND, *arguments, "--configfile", "study.yaml"]
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(OSError, IndexError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(peak, int(status.split("VmHWM:")[1].split()[0]) / 1024)
            time.sleep(0.2)
    printed = (folder / "output.txt").read_text()
    if process.returncode:
        sys.exit(printed)
    return printed, time.perf_counter() - started, peak


def measured_run(folder, config):
    """Run a study in a new folder, and print its costs. Return its plan and a row for each rule."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(config))
    printed, planning_seconds, planner = watched(folder, "plan", "--json")
    forecast = json.loads(printed[printed.index("{") :])
    _, seconds, snakemake = watched(folder, "run")
    with chdir(folder):
        planned = planning.plan(config, real=False)
        jobs = pd.DataFrame(map(_row, planned.jobs.of(Job)))
    sums = dict.fromkeys(["jobs", "seconds", "disk_mb", "planned_disk_mb"], "sum")
    rules = jobs.groupby("rule", sort=False).agg(sums | {"peak_mb": "max", "planned_mb": "max"})
    rules.loc["(plan)", ["seconds", "peak_mb"]] = planning_seconds, planner
    rules.loc["(Snakemake)", "peak_mb"] = snakemake
    print(rules.round(1).to_string(na_rep=""))
    for name, taken, key in (
        ("seconds", seconds, "seconds"),
        ("MB of memory", rules["peak_mb"].max(), "memory_mb"),
        ("MB of disk", size_of(folder / "results") / MB, "disk_mb"),
    ):
        print(f"{name}: {taken:,.0f} taken, {forecast[key]:,.0f} planned", flush=True)
    return planned, rules


def _row(job):
    record = read_record(job)
    return {
        "rule": job.RULE,
        "jobs": 1,
        "seconds": record.get("seconds"),
        "peak_mb": record.get("memory_mb"),
        "planned_mb": job.cost.memory / MB,
        "disk_mb": sum(map(size_of, job.outputs)) / MB,
        "planned_disk_mb": job.stored / MB,
    }
