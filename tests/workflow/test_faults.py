"""Runs that are killed, run out of disk, or meet a damaged result."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
import zarr

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.text_jobs import PrepareTexts
from conceptgrid.concepts.dictionaries.jobs import FitFlat
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.errors import InputError
from conceptgrid.models.runtime import Runtime
from conceptgrid.store.atomic import resumable
from tests.tiny_models import save_tiny_model
from tests.workflow import forked
from tests.workflow.project import CONFIG, PROBES, conllu, tagged_sentences

TABLE = "results/tables/alignment.tsv"


@pytest.fixture
def long(project, monkeypatch):
    """A project whose text makes three parts. Jobs called here use one thread, as its runs do."""
    (project.folder / "corpus.conllu").write_text(conllu(tagged_sentences(3100)))
    project.configure(concepts={"variants": ["base"], "layers": [0, 1]})
    monkeypatch.chdir(project.folder)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield project
    torch.set_num_threads(threads)


def extraction(project):
    """The project's one pass, with its words written."""
    (job,) = project.plan().jobs.of(Extract)
    job.text.run()
    return job


def content(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and p.name != ".snakemake_timestamp")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def unbroken(project):
    """The pass's folder, and its content after one uninterrupted job. The folder is removed."""
    job = extraction(project)
    job.run()
    expected = content(job.output)
    shutil.rmtree(job.output)
    return job.output, expected


def run_until_killed(project, *arguments):
    command = ["run", "--verbose", "--cores=1", *arguments]
    status, printed = forked.command(command, project.folder, os.environ)
    assert status == -signal.SIGKILL, printed


def test_a_killed_extraction_resumes_with_no_unlock(long, fault):
    output, expected = unbroken(long)
    fault("kill the run", "os.rename", "*/layer-01.zarr/c.1.0")
    run_until_killed(long, str(output))
    assert not output.exists()
    done = output.with_suffix(".partial") / "layer-00.zarr" / "c.0.0"
    written = done.stat().st_mtime_ns

    assert "Resuming: 1 of 3 parts" in long.run(output, "--verbose")
    assert content(output) == expected
    assert (output / "layer-00.zarr" / "c.0.0").stat().st_mtime_ns == written
    assert len(list((output / "layer-00.zarr").iterdir())) == 3 + 1  # With zarr.json.


def test_a_job_that_outlives_snakemake_is_not_done_again(long, fault):
    output = extraction(long).output
    fault("kill Snakemake", "os.rename", "*/layer-01.zarr/c.1.0")
    # This run has its own server, which ends with it. The call waits for the job too.
    command = [sys.executable, "-m", "conceptgrid", "run", "--verbose", "--cores=1", output]
    done = subprocess.run(command, capture_output=True, start_new_session=True)
    assert done.returncode == -signal.SIGKILL, done.stderr.decode()
    assert "Nothing to be done" in long.run(output)


def test_two_jobs_never_fill_one_store(long):
    job = extraction(long)
    with resumable(job.output), pytest.raises(InputError, match="still working on"):
        job.run()


def test_an_interrupted_pass_goes_on_when_a_layer_is_added(long):
    long.configure(compute={"shard_words": 16_000})
    extraction(long).shards[0].run()
    long.configure(concepts={"layers": [0, 1, 2]})
    passes = [cell.fit.store.parent.name for cell in long.plan().concepts.cells]
    assert passes == ["layers-0-1", "layers-0-1", "layers-2"]


def test_a_killed_tuning_resumes_and_gives_the_same_weights(finished, fault):
    name = finished.table("taggers.tsv")["folder"].item()
    expected = content(finished.folder / name)
    shutil.rmtree(finished.folder / name)
    fault("kill the run", "os.remove", "*/checkpoint.safetensors")
    run_until_killed(finished, name)
    assert not (finished.folder / name).exists()
    assert "Resuming at step" in finished.run(name, "--verbose")
    assert content(finished.folder / name) == expected


def test_shards_and_separate_restarts_give_the_results_of_one_job(long):
    long.configure(concepts={"layers": [1], "algorithms": [{"name": "kmeans", "restarts": 2}]})
    output, expected = unbroken(long)
    extraction(long).run()
    (job,) = long.plan().jobs.of(FitFlat)
    job.run()
    whole = job.output.read_bytes()
    shutil.rmtree("results")

    long.configure(compute={"shard_words": 16_000, "separate_restarts": True})
    jobs = {"corpus": 1, "extract_shard": 2, "extract": 1, "kmeans_restart": 2, "kmeans": 1}
    assert long.ran(job.output) == jobs
    assert content(output) == expected
    assert job.output.read_bytes() == whole
    restarts = map(read_clustering, long.folder.glob("results/clusterings/restarts/*"))
    assert len({each.provenance["inertia"] for each in restarts}) == 2

    long.configure(compute={"shard_words": 8000, "separate_restarts": False})
    assert "Nothing to be done" in long.run(job.output)


def test_a_part_lost_between_a_shard_and_the_seal_is_refused(long):
    long.configure(compute={"shard_words": 16_000})
    job = extraction(long)
    for shard in job.shards:
        shard.run()
    (job.shards[1].output.parent / "layer-01.zarr" / "c.2.0").unlink()
    with pytest.raises(InputError, match=f"rm -r {job.shards[1].output}"):
        job.run()
    assert not job.output.exists()


def test_a_full_disk_leaves_earlier_results_whole_and_nothing_that_looks_finished(finished, fault):
    results = finished.folder / "results"
    before = content(results)
    finished.configure(concepts={"variants": ["base"], "layers": [1, 3]})
    fault("fill the disk", "os.rename", "*.zarr/c.0.0")
    printed = finished.run(ok=False)
    assert "Error: The disk is full" in printed and "Traceback" not in printed
    # The earlier config's tables may have been set aside by then.
    after = {Path(str(p).replace("outdated/", "")): data for p, data in content(results).items()}
    before = {path: data for path, data in before.items() if not path.parts[0].startswith(".")}
    assert {path: after.get(path) for path in before} == before
    with chdir(finished.folder):
        assert not any(report.is_current for report in finished.plan().reports[:2])
    assert [path.name for path in results.glob("activations/*/layers-1*")] == ["layers-1.partial"]


def test_the_command_in_the_refusal_rebuilds_a_damaged_store(long):
    output, expected = unbroken(long)
    extraction(long).run()
    (output / "layer-00.zarr" / "c.1.0").unlink()
    assert zarr.open(output / "layer-00.zarr", mode="r")[9000].sum() == 0  # Plain Zarr's reading.
    printed = long.run(TABLE, ok=False)
    assert "layer-00.zarr: its shard c.1.0 is missing" in printed
    subprocess.run(re.search(r"rm -r [^,]+", printed)[0].split(), check=True)
    long.run("--until", "extract")
    assert content(output) == expected


def test_a_removed_store_is_rebuilt_only_for_a_job_that_needs_it(both):
    for path in both.folder.glob("results/[af]*/**/layers-3"):
        shutil.rmtree(path)
    assert "Nothing to be done" in both.run()
    assert "that path as its first argument" in both.command(
        "export", "out", "--variant=base", ok=False
    )
    both.configure(concepts={"clusters": [6, 5]}, probes={"classifiers": ["logistic", "tree"]})
    printed = both.run("--dry-run", "--quiet", "rules")
    for rule, count in {"extract": 2, "probe_states": 1, "kmeans": 2, "probe_fit": 1}.items():
        assert re.search(rf"^{rule} +{count}$", printed, re.MULTILINE)


def test_float16_is_close_and_an_overflow_names_its_layer(long, monkeypatch):
    (exact := extraction(long)).run()
    long.configure(concepts={"storage": "float16"})
    (job := extraction(long)).run()
    half, full = (zarr.open(each.output / "layer-01.zarr", mode="r")[:] for each in (job, exact))
    np.testing.assert_array_equal(half, full.astype(np.float16), strict=True)

    shutil.rmtree(job.output)
    plain = Runtime.states
    monkeypatch.setattr(
        Runtime, "states", lambda *a, **b: {n: s * 1e6**n for n, s in plain(*a, **b).items()}
    )
    with pytest.raises(InputError, match=r"layer 1 of bert: .* overflows float16"):
        job.run()
    assert not job.output.exists()


def test_extraction_goes_on_when_the_gpu_runs_out_of_memory(long, monkeypatch):
    (job := extraction(long)).run()
    expected = zarr.open(job.output / "layer-01.zarr", mode="r")[:]
    shutil.rmtree(job.output)
    plain, refused = Runtime.states, []

    def cramped(model, ids, *rest, **more):
        if ids.numel() > 300:
            refused.append(len(ids))
            raise torch.OutOfMemoryError("CUDA out of memory")
        return plain(model, ids, *rest, **more)

    monkeypatch.setattr(Runtime, "states", cramped)
    job.run()
    assert refused
    found = zarr.open(job.output / "layer-01.zarr", mode="r")[:]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_model_folder_that_changes_during_a_run_is_not_filed_under_its_old_name(long):
    job = extraction(long)
    save_tiny_model("bert", long.folder / "bert", seed=1)
    with pytest.raises(InputError, match="bert changed after this run began"):
        job.run()


def test_data_that_changes_during_a_run_is_not_filed_under_its_old_name(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    plan = project.add_probes().plan()
    for path in (project.folder / "corpus.conllu", project.folder / "texts.txt"):
        path.write_text(path.read_text().replace("dog", "cow"))
    for kind in (Corpus, PrepareTexts):
        with pytest.raises(InputError, match="changed after this run"):
            plan.jobs.of(kind)[0].run()


def test_odd_names_stay_text(both, tmp_path):
    model, words, texts = "../../my model", "a/b'; touch x; '{job}", '$(touch y) `touch z` "../..'
    config = {
        "models": {model: "bert"},
        "tasks": {
            words: {"data": "corpus.conllu", "labels": "upos"},
            texts: {"data": "texts.txt", "contains": ["cat"]},
        },
    }
    config = CONFIG | config | {"probes": PROBES | {"tasks": [texts]}}
    (both.folder / "config.yaml").write_text(yaml.safe_dump(config))

    def outside():
        inside = (both.folder / "results", both.folder / ".snakemake")
        return {p for p in tmp_path.rglob("*") if not any(map(p.is_relative_to, inside))}

    before = outside()
    assert not {"extract", "tune", "kmeans", "probe_states", "probe_fit"} & set(both.ran())
    assert outside() == before
    assert not [p for p in both.folder.rglob("*") if p.name in ("x", "y", "z")]
    tables = pd.concat([both.table("alignment.tsv"), both.table("probes.tsv")])
    assert (set(tables["model"]), set(tables["task"])) == ({model}, {words, texts})
