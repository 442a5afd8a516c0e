"""`clean` deletes what conceptgrid wrote, as long as that is unchanged and no study uses it."""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml

from conceptgrid.engine.execution.script import run_recorded
from conceptgrid.engine.job import Job
from conceptgrid.engine.records import ledger_of, log_path
from conceptgrid.engine.reports import Report
from conceptgrid.errors import InputError
from conceptgrid.study.disk import uses
from conceptgrid.study.files import load_config, read_config
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress import stages
from conceptgrid.tuning.jobs import Tune
from tests import planning
from tests.workflow.project import command
from tests.workflow.test_kills import holder

BASE = {"variants": ["base"]}


@pytest.fixture
def here(finished, monkeypatch):
    monkeypatch.chdir(finished.folder)
    return finished


@pytest.fixture
def tuned(here):
    return Path(here.table("taggers.tsv")["folder"].item())


def rerun(file="config.yaml", **overrides):
    plan = planning.run(read_config([Path(file)], overrides)[0])
    uses.record(plan, uses.Origin.of([file], overrides), complete=True)


def test_it_deletes_only_what_no_study_uses_and_only_when_told(here, tuned):
    config = yaml.safe_load(Path("config.yaml").read_text())
    other = {"study": "other", "models": {"t": str(tuned)}, "tasks": config["tasks"]}
    Path("other.yaml").write_text(
        yaml.safe_dump(other | {"concepts": {"layers": 0, "clusters": 3}})
    )
    rerun("other.yaml")
    dropped = set(here.table("alignment.tsv")["clustering"])
    here.configure(concepts=BASE | {"clusters": [5], "layers": [1]})
    assert "Every stored result is in use" in command("clean")  # Its tables still name them.
    rerun()
    mine = ["clusterings/kmeans/mine.parquet", "activations/imported/x", "mine/" + "0" * 16]
    mine += ["activations/layers-3.npz", min(dropped).removeprefix("results/") + ".bak"]
    for path in map(Path("results").joinpath, mine):
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    copy = shutil.copytree(tuned, tuned.with_name(f"old-{tuned.name}"))
    before = here.files()
    assert all(path in command("clean") for path in dropped) and here.files() == before
    with holder(here, "runs.begin('{}')"), pytest.raises(InputError, match="Nothing was deleted"):
        command("clean", "--yes")
    assert f"{copy} (" in command("clean", "--yes")
    assert not any(map(os.path.exists, dropped))
    assert not list(Path().glob("results/*/kmeans/*k6*.[jl]*")), "their logs and records go too"
    assert not list(Path().glob("results/activations/*/layers-3"))
    assert all(Path("results", path).exists() for path in mine) and tuned.exists() and copy.exists()
    for file in ("config.yaml", "other.yaml"):
        jobs = Plan(load_config([Path(file)], {}), False).jobs.of(Job)
        assert all(job.output.exists() for job in jobs if not isinstance(job, Report))


def test_a_tuned_model_that_the_config_has_dropped_goes(here, tuned):
    here.configure(concepts=BASE)
    rerun()
    command("clean", "--yes")
    assert not tuned.exists()


@pytest.mark.parametrize("name", ["notes.md", "config.json"])
def test_a_result_that_the_user_has_added_to_stays_whole(here, tuned, name):
    with (tuned / name).open("a") as file:
        file.write("\n")
    files = sorted(tuned.iterdir())
    here.configure(concepts=BASE)
    rerun()
    assert f"{name} in it is new or changed" in command("clean", "--yes")
    assert sorted(tuned.iterdir()) == files


def test_a_model_that_another_version_tuned_stays(here, tuned):
    """It may be unused only because a default has changed."""
    path = ledger_of(log_path(*here.plan().jobs.of(Tune))).path
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": "0.2.9"}))
    here.configure(concepts=BASE)
    rerun()
    assert "tuned by conceptgrid 0.2.9" in command("clean", "--yes") and tuned.exists()


def test_a_renamed_config_keeps_its_results_until_it_is_forgotten(here, tuned):
    Path("config.yaml").rename("renamed.yaml")
    Path("second.yaml").write_text(Path("renamed.yaml").read_text().replace("- tuned", ""))
    rerun("second.yaml")
    assert "--forget:\n  config.yaml" in command("clean", "--yes") and tuned.exists()
    command("clean", "--yes", "--forget", "--configfile", "renamed.yaml")
    assert tuned.exists()
    command("clean", "--yes", "--forget")
    assert not tuned.exists()


def test_what_any_config_that_has_run_would_use_now_stays(here, tuned):
    Path("config.yaml").rename("mine.yaml")
    whole = Path("mine.yaml").read_text()
    Path("mine.yaml").write_text(whole.replace("- tuned", ""))
    rerun("mine.yaml")
    Path("mine.yaml").write_text(whole)
    command("clean", "--yes", "--forget")
    assert tuned.exists()


def test_a_trial_releases_nothing_of_its_config_and_is_kept_while_its_tables_are(here, tuned):
    Path("config.yaml").rename("mine.yaml")
    rerun("mine.yaml")
    rerun("mine.yaml", concepts=BASE | {"clusters": [5]})
    tried = Path(here.table("alignment.tsv")["clustering"][0])
    command("clean", "--yes", "--forget")
    assert tuned.exists() and tried.exists()
    rerun("mine.yaml")
    assert "mine.yaml with --config concepts=" in command("clean", "--yes") and tried.exists()
    command("clean", "--yes", "--forget")
    assert tuned.exists() and not tried.exists()


def test_a_run_that_does_not_finish_the_study_releases_nothing(here, tuned):
    here.configure(concepts=BASE)
    here.run("download")
    assert "Every stored result is in use" in command("clean", "--yes") and tuned.exists()


def test_two_projects_that_link_to_one_folder_keep_each_others_results(here, tuned, monkeypatch):
    second = here.folder.with_name("second")
    shutil.copytree(here.folder, second, ignore=shutil.ignore_patterns("results", ".snakemake"))
    (second / "results").symlink_to(here.folder / "results")
    monkeypatch.chdir(second)
    Path("config.yaml").write_text(Path("config.yaml").read_text().replace("- tuned", ""))
    rerun()
    assert "Every stored result is in use" in command("clean", "--yes", "--forget")
    assert tuned.exists()


def test_it_keeps_a_part_that_ran_alone_and_linked_folders(here, tmp_path):
    here.configure(concepts={"clusters": [5]})
    Path("config.yaml").rename("mine.yaml")
    part = Plan(load_config([Path("mine.yaml")], {}), True, ["variant=base"])
    made = [job for job in stages.pending(part) if job.RULE == "kmeans"]
    run_recorded(*made)
    shutil.rmtree("results/.reports/uses")
    uses.record(part, uses.Origin.of(["mine.yaml"]), complete=True)
    Path("results/profiles").symlink_to(shutil.move("results/profiles", tmp_path / "shared"))
    profiles = sorted((tmp_path / "shared").iterdir())
    assert "behind a link" in command("clean", "--yes")
    assert list(Path("results/clusterings/kmeans").iterdir()) == [made[0].output]
    assert sorted((tmp_path / "shared").iterdir()) == profiles
    assert len(list(Path().glob("results/activations/*/layers-3"))) == 2


def test_it_does_not_take_an_unrecorded_study_for_the_folders_config(here):
    shutil.rmtree("results/.reports")
    assert "in use" in command("clean")
    here.configure(concepts={"clusters": [5]})
    with pytest.raises(InputError, match="results has not recorded"):
        command("clean", "--yes")
