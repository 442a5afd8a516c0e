"""Running an index: kills, damage and full disks lose no finished shard."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from conceptgrid.concepts.index import shard_job
from conceptgrid.concepts.index.shard_job import IndexShard
from conceptgrid.engine.execution.script import cause, run_recorded
from conceptgrid.store.atomic import partial_path
from conceptgrid.study.disk import uses
from conceptgrid.study.disk.space import shortages
from tests import planning
from tests.index.studies import config, documents, write_corpus, write_texts
from tests.workflow import forked
from tests.workflow.project import Project, command

SHARDS = ("--until", "index_shard")


@pytest.fixture
def study(tiny_model, tmp_path, monkeypatch):
    """A project with a small corpus, which is its sample. Files that are added are the rest."""
    (folder := tmp_path / "study").mkdir()
    monkeypatch.chdir(folder)
    write_corpus(8)
    own = config(tiny_model("bert")) | {"compute": {"shard_words": 1000}}
    Path("config.yaml").write_text(yaml.safe_dump(own))
    return Project(folder)


def add_files(*numbers):
    for number in numbers:
        write_texts(f"data/{number}.jsonl", documents(number))


def finished():
    """When each stored shard was written."""
    files = Path("results/index/shards").glob("[!.]*/rows.parquet")
    return {file.parent: file.stat().st_mtime_ns for file in files}


def due(study):
    return [job for job in planning.to_do(study.plan()) if isinstance(job, IndexShard)]


def run_here(study):
    planning.run(yaml.safe_load((study.folder / "config.yaml").read_text()))


def test_a_killed_run_goes_on_at_its_shards_and_makes_damaged_ones_again(study, fault):
    run_here(study)
    add_files(10, 11, 12, 13)
    first, second, *_ = due(study)
    fault("kill the run", "os.rename", str(second.output))
    run = ["run", "--cores=1", "--prioritize", first.output]
    status, printed = forked.command(run, study.folder, os.environ)
    assert status == -signal.SIGKILL, printed
    before, left = finished(), len(due(study))
    assert first.output in before and second.output not in before
    assert f"The index has {len(before)} of {len(before) + left} shards" in command("status")

    deleted, cut = sorted(set(before) - {first.output})[:2]
    shutil.rmtree(deleted)
    file = next(cut.glob("codes-*"))
    file.write_bytes((codes := file.read_bytes())[:-100])
    assert study.ran(*SHARDS) == {"index_shard": left + 2}
    assert {path for path in before if finished()[path] != before[path]} == {deleted, cut}
    assert file.stat().st_size == len(codes)


def test_a_damaged_row_is_named_and_costs_only_its_own_shard(study):
    write_corpus(20)
    study.configure(compute={"shard_words": 3000})
    run_here(study)
    add_files(30, 31, 32, 33)
    # Planning itself would find damage in a file's first rows.
    write_texts(late := Path("data/late.jsonl"), [f"cat{number}" for number in range(600)])
    late.write_text((whole := late.read_text()) + '{"text": "cut short\n')
    before = finished()
    printed = study.run(*SHARDS, "--keep-going", ok=False)
    assert "data/late.jsonl, line 601" in printed and "Traceback" not in printed
    assert before.items() < (before := finished()).items() and len(due(study)) == 1
    late.write_text(whole)
    assert study.ran(*SHARDS) == {"index_shard": 1}
    assert before.items() < finished().items()


def test_a_copy_is_finished_and_clean_keeps_just_what_is_used(study, tmp_path, monkeypatch):
    study.plan()
    add_files(10)
    run_here(study)
    methods = Path("results/provenance/methods.md").read_text()
    assert "That sample was split at random" in methods and "other blocks of its" in methods
    assert len(json.loads(Path("results/provenance/record.json").read_text())["data"]["t"]) == 9

    copy = study.copy(tmp_path / "copy")
    monkeypatch.chdir(copy.folder)
    assert copy.ran(*SHARDS) == {}
    stored = set(Path("results/index").glob("*/[!.]*"))
    assert len([path for path in stored if path.parent.name == "pins"]) == 2
    command("clean", "--yes")
    assert set(Path("results/index").glob("*/[!.]*")) == stored
    copy.configure(concepts={"index": False})
    run_here(copy)
    uses.record(copy.plan(), uses.Origin.of(["config.yaml"]), complete=True)
    command("clean", "--yes")
    assert not list(Path("results/index").glob("*/[!.]*"))


def test_a_streamed_autoencoder_tokenises_each_shard_once_for_all_its_sizes(study):
    sae = {"name": "sae", "active": 2, "words": 1500, "epochs": 1}
    study.configure(concepts={"index": False, "algorithms": [sae]})
    ran = study.ran("--until", "sae")
    assert (ran["training_text"], ran["sae"]) == (2, 1)
    study.configure(concepts={"clusters": 8})
    assert study.ran("--until", "sae") == {"sae": 1}


def test_a_full_disk_keeps_the_finished_shards_and_leaves_no_other(study, monkeypatch):
    run_here(study)
    add_files(10)
    before, (job,) = finished(), due(study)
    for needed in (each for each in job.needs if not each.output.exists()):
        run_recorded(needed)

    def fill(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shard_job, "write_shard_codes", fill)
    with pytest.raises(OSError) as raised:
        run_recorded(job)
    assert cause(raised.value).startswith("The disk is full")
    assert finished() == before and set(job.output.parent.iterdir()) == set(before)


def test_a_run_that_cannot_fit_is_refused_before_any_job(study):
    given = ["run", "--cores=1"], study.folder, dict(os.environ)
    status, printed = forked.command(*given, "tests.workflow.small_disk")
    assert status and "The results will not fit" in printed and "Traceback" not in printed
    assert not Path("results/logs").exists()


def test_only_what_is_unwritten_counts_against_the_disk_that_it_goes_to(
    study, tmp_path, monkeypatch
):
    (elsewhere := tmp_path / "large").mkdir()
    Path("results").symlink_to(elsewhere)
    job = due(study)[0]
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=job.stored - 100))
    assert str(elsewhere) in next(shortages([job]))
    partial_path(job.output).mkdir(parents=True)
    (partial_path(job.output) / "work").write_bytes(bytes(200))
    assert not list(shortages([job]))


def test_the_scratch_space_of_a_merge_counts_against_the_disk(study, monkeypatch):
    merge = study.plan().concepts.cells[0].index
    for share, refusals in ((0.5, 1), (1.5, 0)):
        free = SimpleNamespace(free=merge.stored + share * merge.scratch)
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: free)
        assert len(list(shortages([merge]))) == refusals
