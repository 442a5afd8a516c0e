"""Which device a job takes."""

import logging
import os
import re
from types import SimpleNamespace

import pytest
import torch
import yaml

from conceptgrid.cluster import KMeans
from conceptgrid.concepts.index.shard_job import IndexShard
from conceptgrid.engine import machine, memo, resources
from conceptgrid.engine.execution import runs
from conceptgrid.engine.execution.script import run_recorded
from conceptgrid.engine.records import log_path
from conceptgrid.models import devices
from conceptgrid.study.snakefile.settings import RunSettings
from tests import planning
from tests.index import studies
from tests.workflow.project import Project


def test_a_job_that_finds_no_gpu_says_so(monkeypatch, caplog):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    monkeypatch.setenv(machine.GPUS_VARIABLE, "1")
    devices._warn.cache_clear()
    with caplog.at_level(logging.WARNING):
        assert devices.pick_device().type == "cpu"
    assert "was given a GPU, but torch" in caplog.text


def test_a_job_without_a_gpu_leaves_mps_alone(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("mps"))
    monkeypatch.setattr(os, "environ", {})
    assert devices.pick_device().type == "mps"
    os.environ[machine.GPUS_VARIABLE] = "0"
    assert devices.pick_device().type == "cpu"


@pytest.mark.parametrize(("seconds", "warns"), [([2, 1], True), ([1, 2], False)])
def test_slow_16_bits_get_a_warning(monkeypatch, caplog, seconds, warns):
    monkeypatch.setattr(devices.timeit, "repeat", lambda *_, **__: [seconds.pop(0)])
    monkeypatch.setattr(devices, "_product_seconds", devices._product_seconds.__wrapped__)
    devices._warn.cache_clear()
    devices.warn_if_slow(torch.bfloat16, torch.device("cpu"))
    assert ("bfloat16 is slower than float32" in caplog.text) == warns


def test_jobs_on_one_machine_take_different_gpus(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    taken = []
    for count in (1, 2, 1):
        monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "4,5,6,7"})
        runs.claim_gpus(count)
        taken.append(os.environ["CUDA_VISIBLE_DEVICES"])
    assert taken == ["4", "5,6", "7"]
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "4", "SLURM_JOB_ID": "1"})
    runs.claim_gpus(1)  # It is this job's own, whatever others call theirs.
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "4"


def test_two_shards_of_a_local_run_get_different_gpus(monkeypatch, tmp_path, tiny_model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(memo, "_unwritten", {})
    studies.write_corpus(6)
    config = studies.config(tiny_model("gpt2"))
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    planned = planning.plan(config)
    for job in planning.to_do(planned):
        if isinstance(job, IndexShard):
            break
        run_recorded(job)
    shards = planned.concepts.cells[0].shards[:2]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "6,7")
    targets = [job.output for job in shards]
    Project(tmp_path).command("run", *targets, "--cores", "2")
    used = [re.findall(r"Using GPU (.*)", log_path(job).read_text()) for job in shards]
    assert sorted(used) == [["6"], ["7"]] and all(each.exists() for each in targets)


@pytest.mark.parametrize(
    ("compute", "threads"), [({}, 3), ({"gpu": True}, 3), ({"gpu": False}, 8), ({"threads": 6}, 6)]
)
def test_a_local_run_leaves_cores_for_a_job_on_each_gpu(monkeypatch, compute, threads):
    monkeypatch.setattr(resources, "cores", lambda: 24)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7")
    call = SimpleNamespace(is_job=False, files=[], command=None, host_files=[])
    call.given_config = call.shares_gpu = True
    found = RunSettings.read(call, studies.config("m") | {"compute": compute}).config.compute
    assert (found.threads, found.uses_gpu) == (threads, compute.get("gpu", True))


def test_estimators_take_tensors_of_16_bits():
    points = torch.randn(100, 16, generator=torch.Generator().manual_seed(0)).bfloat16()
    expected = KMeans(3).fit(points.float().numpy()).labels_
    assert (KMeans(3).fit(points.requires_grad_()).labels_ == expected).all()
