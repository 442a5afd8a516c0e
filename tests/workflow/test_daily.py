"""`plan`, `status`, `--only`, and what a run prints and records."""

import json
import os
import pty
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

import conceptgrid
from conceptgrid.engine.records import log_path
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest
from conceptgrid.study.config import validate
from conceptgrid.study.files import bundle, load_config
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress import stages
from tests.workflow import forked
from tests.workflow.project import command
from tests.workflow.test_kills import holder


@pytest.fixture
def here(both, monkeypatch):
    monkeypatch.chdir(both.folder)
    return both


def test_a_run_prints_its_stages_and_what_it_found_in_few_lines(finished_original):
    project, printed = finished_original
    assert len(printed.splitlines()) < 25 and "localrule" not in printed
    assert re.search(r"^extracting: 2 of 2 jobs, [\d,]+ words a second", printed, re.MULTILINE)
    best = project.table("alignment.tsv").query("matching == 'token'")["alignment"].max()
    assert f"Up to {best:.0%} of the " in printed and "results/report/index.html" in printed


def test_a_terminal_gets_bars_and_a_failure_its_cause_and_log(here, fault):
    here.configure(concepts={"clusters": [5]})
    fault("fill the disk", "os.rename", "*/clusterings/*")
    terminal, own = pty.openpty()
    run = forked.start(["run"], here.folder, os.environ | {"TERM": "xterm"}, own)
    os.close(own)
    printed = b""
    with pytest.raises(OSError):  # So a terminal ends.
        while True:
            printed += os.read(terminal, 4096)
    run.join()
    os.close(terminal)
    printed = printed.decode()
    assert run.exitcode and "━" in printed and "Traceback" not in printed
    log = re.search(r"Error: The disk is full.*\s+Its log: (\S+)", printed)[1]
    status = command("status")
    assert re.search(r"clustering +\d +0 +1 +\d", status) and log in status


def test_a_killed_job_is_named_and_its_neighbours_are_unharmed(here, fault):
    here.configure(concepts={"clusters": [5, 4], "variants": ["base"]})
    fault("kill the job", "os.rename", "*/clusterings/*")
    assert "A job was killed" in here.run("--keep-going", ok=False)
    assert Counter(job.RULE for job in stages.pending(here.plan()))["kmeans"] == 1


def test_the_plan_counts_the_jobs_that_a_run_then_does(here):
    assert json.loads(command("plan", "--json"))["jobs"] == 0
    here.configure(concepts={"layers": [1, 3]})
    before = here.files()
    planned = json.loads(command("plan", "--json"))
    assert here.files() == before and "extracting" in command("plan")
    assert planned["jobs"] == here.ran().total()
    assert min(planned[key] for key in ("seconds", "memory_mb", "disk_mb")) > 0


def test_the_plan_warns_of_what_will_not_fit(here, monkeypatch):
    config = json.loads(Path("bert/config.json").read_text()) | {"hidden_size": 2**18}
    Path("bert/config.json").write_text(json.dumps(config))
    printed = command("plan")
    assert "MB of memory" in printed and "MB of disk" in printed


def test_status_tells_running_from_left(here):
    here.configure(concepts={"clusters": [5]})
    job = next(job for job in stages.pending(here.plan()) if job.RULE == "kmeans")
    with holder(here, f"runs.begin('{{}}'); runs.join({str(log_path(job))!r})") as run:
        printed = command("status")
    assert re.search(r"clustering +0 +1 +0 +1", printed) and f"process {run.pid}" in printed
    assert re.search(r"results/activations/ +\d", printed)


def test_only_computes_its_cells_and_a_plain_run_the_rest(here):
    here.configure(concepts={"layers": [1, 2, 3]}, probes={"layers": [1, 2, 3]})
    ran = here.ran("--only", "variant=base", "--only=layer=1")
    assert (ran["extract"], ran["kmeans"], ran["probe_fit"]) == (1, 1, 0)
    assert here.table("alignment.tsv")[["variant", "layer"]].drop_duplicates().values.tolist() == [
        ["base", 1]
    ]
    left = Counter(job.RULE for job in stages.pending(here.plan()))
    assert (left["kmeans"], left["probe_fit"]) == (3, 2)
    assert "Every stored result is in use" in command("clean")


@pytest.mark.parametrize(
    ("only", "expected"),
    [
        (["layer=3"], (2, 2)),
        (["algorithm=kmeans", "variant=tuned"], (1, 0)),
        (["classifier=logistic"], (0, 1)),
        (["task=cat", "task=pos"], (2, 2)),
        (["model=tinny"], "They have: tiny"),
        (["layers=3"], "Did you mean 'layer'"),
        (["layer"], "takes KEY=VALUE"),
        (["algorithm=kmeans", "classifier=logistic"], "has all of"),
    ],
)
def test_only_chooses_cells(here, only, expected):
    config = load_config([], {})
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            Plan(config, False, only)
    else:
        plan = Plan(config, False, only)
        assert (len(plan.concepts.cells), len(plan.probes.cells)) == expected


def test_plan_and_status_take_configs_as_run_does(here):
    Path("site.yaml").write_text("compute: {threads: 1}")
    both = ("--configfile", "config.yaml", "site.yaml")
    assert command("status", *both).startswith("Of config.yaml and site.yaml:")
    assert "in use" in command("clean", *both)
    assert json.loads(command("plan", *both, "--config", "seeds=[7]", "--json"))["jobs"]


def test_a_target_after_the_config_is_a_target(here):
    here.configure(concepts={"thetas": [0.5]})
    ran = here.ran("--configfile", "config.yaml", "results/tables/alignment.tsv")
    assert ran == {"align": 2, "alignment_table": 1}


def test_provenance_has_what_repeats_the_study(here):
    record = json.loads(Path("results/provenance/record.json").read_text())
    assert record["data"]["cat"] == [
        {"file": "texts.txt", "sha256": file_digest(Path("texts.txt"))}
    ]
    assert record["versions"]["conceptgrid"] == conceptgrid.__version__
    assert not stages.pending(
        Plan(load_config([Path("results/provenance/config.yaml")], {}), False)
    )
    methods = Path("results/provenance/methods.md").read_text()
    assert "into 6 concepts with K-Means" in methods and "- Robinson et al. 2021." in methods


@pytest.mark.parametrize("path", sorted((bundle() / "config").glob("*.yaml")), ids=lambda p: p.stem)
def test_a_resolved_config_reads_back_as_the_same(path):
    from conceptgrid.study.provenance import resolved

    config = load_config([path], {})
    again = validate(yaml.safe_load(yaml.safe_dump(resolved(config))))
    assert again.model_dump(exclude={"compute"}) == config.model_dump(exclude={"compute"})


def test_the_version_is_one():
    citation = yaml.safe_load((bundle() / "CITATION.cff").read_text())
    assert command("--version") == f"conceptgrid {citation['version']}\n"
