"""Every path on a pretend GPU, and on a real one where there is one."""

import json
import logging
import os
import subprocess
import sys

import pytest
import torch

from conceptgrid.cluster import KMeans
from conceptgrid.engine import machine
from conceptgrid.engine.execution import runs
from conceptgrid.models import devices


@pytest.mark.parametrize("real", [False, True])
def test_every_path_gives_the_results_of_the_cpu(real):
    if real and not torch.accelerator.is_available():
        pytest.skip("needs a GPU")
    if not real and torch.accelerator.is_available():
        pytest.skip("torch allows one kind of accelerator")
    command = [sys.executable, "-m", "tests.devices.paths", *["--pretend"] * (not real)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = {row["path"]: row for row in map(json.loads, done.stdout.splitlines())}
    for name, row in rows.items():
        rough = name in ("sae", "extract, bfloat16") or (
            real and name.startswith(("tune", "probe"))
        )
        assert row["difference"] < (0.05 if rough else 1e-4), name
        # Each wait leaves a real GPU idle.
        assert real or 0 < row["waits"] <= max(row["operations"] / 6, 4), name
    if not real:
        assert [name for name in rows if rows[name]["on the second"]] == ["extract, two GPUs"]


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


def test_estimators_take_tensors_of_16_bits():
    points = torch.randn(100, 16, generator=torch.Generator().manual_seed(0)).bfloat16()
    expected = KMeans(3).fit(points.float().numpy()).labels_
    assert (KMeans(3).fit(points.requires_grad_()).labels_ == expected).all()
