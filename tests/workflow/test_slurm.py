"""Both halves through a real SLURM: the one that `.ci/slurm up` starts."""

import os
import re
import subprocess
import sys
import time
from contextlib import chdir

import pandas as pd
import pytest

from tests.workflow.project import Project, conllu, tagged_sentences

pytestmark = pytest.mark.skipif(
    os.environ.get("CONCEPTGRID_TEST_SLURM") != "1",
    reason="submits jobs: run `.ci/slurm up` and set CONCEPTGRID_TEST_SLURM=1",
)

FIELDS = {"folder": "%Z", "comment": "%k", "state": "%T", "partition": "%P", "account": "%a"}
FIELDS |= {"memory": "%m", "time": "%l", "gres": "%b"}


def submitted(project):
    listing = ["squeue", "--states=all", "--noheader", "--sort=i", "-o", "|".join(FIELDS.values())]
    lines = subprocess.check_output(listing, text=True).splitlines()
    jobs = pd.DataFrame([line.split("|") for line in lines], columns=list(FIELDS), dtype=str)
    jobs["rule"] = jobs["comment"].str.extract(r"rule_(.*?)(?:_wildcards|$)", expand=False)
    jobs["rule"] = [re.sub(r"small_(\w+)_\1", r"\1", str(name)) for name in jobs["rule"]]  # Groups.
    return jobs[jobs["folder"] == str(project.folder.resolve())]


def with_an_index(project):
    """Pin the corpus as the sample, and then add a file, which only a shard reads."""
    project.configure(tasks={"pos": {"data": "*.conllu", "labels": "upos"}})
    project.configure(concepts={"index": True})
    with chdir(project.folder):
        project.plan()
    (project.folder / "more.conllu").write_text(conllu(tagged_sentences(80, seed=1)))
    return project


def test_slurm_gives_the_local_tables_despite_a_killed_job_and_an_edited_config(
    both_original, tmp_path, fault
):
    local = with_an_index(both_original.copy(tmp_path / "local"))
    local.run()
    project = with_an_index(Project.create(tmp_path / f"run {os.getpid()}").add_probes())
    project.configure(compute={"account": "lab", "cpu_partition": "cpu", "gpu_partition": "gpu"})
    project.configure(compute={"gres": "gpu"})
    fault("kill the job", "os.remove", "*/checkpoint.safetensors")
    printed = tmp_path / "printed.txt"
    with printed.open("w") as file:
        command = [sys.executable, "-m", "conceptgrid", "run", "--profile", "slurm"]
        command += ["--slurm-init-seconds-before-status-checks=2"]
        command += ["--seconds-between-status-checks=2"]
        run = subprocess.Popen(command, cwd=project.folder, stdout=file, stderr=file)
    try:
        while run.poll() is None and submitted(project).empty:
            time.sleep(1)
        project.configure(concepts={"clusters": [7], "pooling": "last"})
        assert run.wait(timeout=1500) == 0, printed.read_text()
    finally:
        run.kill()

    for name in ("alignment.tsv", "concepts.tsv", "taggers.tsv", "probes.tsv"):
        pd.testing.assert_frame_equal(project.table(name), local.table(name))

    jobs = submitted(project)
    assert set(jobs["account"]) == {"lab"}
    rules = jobs.groupby("partition")["rule"].agg(set)
    assert rules["gpu"] == {"tune", "score_tagger", "extract", "probe_states", "index_shard"}
    shards = jobs[jobs["rule"] == "index_shard"]
    assert shards["comment"].nunique() == len(shards) == 4  # Two for each variant of the model.
    assert set(shards["state"]) == {"COMPLETED"} and set(shards["partition"]) == {"gpu"}
    assert set(jobs["gres"].str.contains("gpu:1") == (jobs["partition"] == "gpu")) == {True}
    assert "it runs on the CPU" in project.table("warnings.tsv")["warning"].str.cat()
    assert "probe_fit" in rules["cpu"]
    assert not {"corpus", "kmeans", "align", "alignment_table", "probe_tables"} & rules["cpu"]

    first, second = jobs[jobs["rule"] == "tune"].itertuples()
    assert (first.state, second.state) == ("FAILED", "COMPLETED")
    assert int(second.memory.rstrip("M")) == 2 * int(first.memory.rstrip("M"))
    assert (first.time, second.time) == ("11:00", "22:00")
    (log,) = (project.folder / "results" / "logs" / "tune").iterdir()
    assert "Resuming at step" in log.read_text()


def test_a_rules_small_jobs_are_submitted_together_and_share_their_imports(both_original, tmp_path):
    project = both_original.copy(tmp_path / f"groups {os.getpid()}")
    project.configure(probes={"layers": [1, 2, 3], "classifiers": ["logistic", "tree"]})
    project.configure(compute={"cpu_partition": "cpu", "gpu_partition": "gpu"})
    project.run("--until", "probe_states")
    local = project.copy(tmp_path / "local")
    fits = local.ran("results/tables/probes.tsv")["probe_fit"]
    flags = ["--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2"]
    flags += ["--skip-script-cleanup", "--slurm-keep-successful-logs"]
    project.command("run", "results/tables/probes.tsv", "--profile", "slurm", *flags)
    pd.testing.assert_frame_equal(project.table("probes.tsv"), local.table("probes.tsv"))
    jobs = submitted(project)
    (group,) = jobs[jobs["rule"] == "probe_fit"].itertuples()
    assert fits == 5 and (group.state, group.partition, group.time) == ("COMPLETED", "cpu", "55:00")
    assert int(group.memory.rstrip("M")) < 2000
    assert not list(project.folder.glob(".snakemake/scripts/*"))  # They all forked from a server,
    (log,) = project.folder.glob(".snakemake/slurm_logs/*probe_fit*/**/*.log")
    assert log.read_text().count("Building DAG") == 2  # in one step, which is one more Snakemake.
