"""Which jobs a cluster is sent in groups. test_slurm.py submits some."""

import os
import re
from dataclasses import dataclass

import pytest

from conceptgrid.engine.config import Compute
from conceptgrid.engine.cost import Cost
from conceptgrid.engine.job import Job
from conceptgrid.engine.records import ledger_of, log_path
from conceptgrid.engine.resources import Requests
from conceptgrid.study.files import bundle
from conceptgrid.study.snakefile.groups import grouped_jobs
from tests.workflow import forked


def job(rule, name, *needed, light=False, **estimate):
    @dataclass(frozen=True)
    class Made(Job):
        RULE, OUTPUT, LIGHT = rule, "{name}", light
        needs, cost = needed, Cost(**estimate)

    return Made(name)


def grouped(jobs, size=16, **settings):
    return {each.name for each in grouped_jobs(jobs, Compute(**settings), size).values()}


def test_only_small_jobs_that_would_be_submitted_are_grouped():
    fits = [job("fit", name, light=True) for name in "ab"]
    assert not grouped(fits)  # They stay on the login node.
    jobs = [*fits, job("fit", "large", light=True, flops=1e13), job("other", "alone")]
    assert grouped(jobs) == {"a", "b"}
    assert not grouped(jobs, size=1) and not grouped(jobs, max_minutes=30)


def test_a_job_that_gets_a_gpu_is_not_grouped():
    jobs = [job("pass", name, gpu=1) for name in "ab"]
    assert grouped(jobs) == {"a", "b"} and not grouped(jobs, gpu=True)


def test_a_job_that_reads_for_hours_keeps_its_own_time_limit():
    jobs = [job("seal", "a"), job("seal", "b"), job("seal", "large", disk=5e11)]
    assert grouped(jobs) == {"a", "b"}


def test_groups_never_wait_for_each_other():
    a, b = job("first", "a"), job("second", "b")
    crossed = [a, b, job("second", "c", a), job("first", "d", b)]
    assert grouped([*crossed, job("third", "e", a), job("third", "f", b)]) == {"e", "f"}


@pytest.mark.parametrize("attempt", [1, 3])
def test_a_group_asks_for_no_more_time_than_the_partition_has(attempt):
    requests = Requests(Compute(max_minutes=200), lambda _: Cost(), lambda _: 16)
    assert 100 < 16 * requests.resources["runtime"](None, attempt, 1) <= 200


def test_snakemake_forms_them_for_a_cluster_and_not_for_one_machine(project):
    project.add_probes().configure(probes={"layers": "all", "classifiers": ["logistic", "tree"]})
    flags = ("--dry-run", "--group-components", "small=4")
    printed = project.command("run", "--profile", "slurm", *flags)
    fits = int(re.search(r"^probe_fit +(\d+)$", printed, re.MULTILINE)[1])
    assert fits > 4 and printed.count("Group job small_probe_fit") == -(-fits // 4)
    assert not re.search("Group job|small=1", project.run(*flags, "--verbose"))


def test_on_its_node_a_group_goes_on_after_a_failure(project, monkeypatch):
    """All three jobs fail as they open their logs, and each says why without a traceback."""
    project.configure(concepts={"variants": ["base"], "held_out": True})
    project.run("--until", "corpus")
    monkeypatch.chdir(project.folder)
    passes = [each for each in project.plan().jobs.of(Job) if each.RULE == "extract"]
    for each in passes:
        ledger_of(log_path(each)).path.mkdir(parents=True)
    flags = ["--mode=remote", "--local-groupid", "1", "--cores=1", "--nolock", "--no-hooks"]
    arguments = [*(each.output for each in passes), *flags, "--snakefile", bundle() / "Snakefile"]
    status, printed = forked.command(arguments, project.folder, os.environ, "snakemake")
    causes = re.findall(r"^Error: .*Is a directory", printed, re.MULTILINE)
    assert status == 1 and len(passes) == len(causes) == 3, printed
    assert "SystemExit" not in printed
