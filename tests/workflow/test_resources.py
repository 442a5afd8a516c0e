"""What jobs ask the scheduler for."""

import os
import re
from types import SimpleNamespace

import pytest
import zarr

from conceptgrid.cluster.methods import METHODS
from conceptgrid.engine import cost
from conceptgrid.engine.config import Compute
from conceptgrid.engine.machine import confine, has_accounting
from conceptgrid.engine.resources import Requests, is_light
from conceptgrid.study.files import bundle
from tests.benchmarks.resources import peaks


def kmeans(rows, width, k):
    return METHODS["kmeans"].cost(rows, width, {"n_clusters": k})


SMALL, LARGE = kmeans(1000, 32, 6), METHODS["ward"].cost(250_000, 768, {})


def asked(job, attempt=1, **settings):
    needs = Requests(Compute(threads=8, **settings), lambda _: job)
    given = {"wildcards": SimpleNamespace(), "attempt": attempt}
    given["threads"] = needs.threads(given["wildcards"])

    def value(resource):
        if not callable(resource):
            return resource
        code = resource.__code__
        return resource(*(given[name] for name in code.co_varnames[: code.co_argcount]))

    return {key: value(each) for key, each in needs.resources.items()} | {
        "threads": given["threads"]
    }


def test_every_job_of_a_real_run_stays_within_its_request(both_original):
    jobs = peaks(both_original.folder)
    assert len(jobs) > 20
    assert jobs.query("peak >= request").empty


@pytest.mark.parametrize(
    "larger", [(200_000, 768, 600), (100_000, 1536, 600), (100_000, 768, 6000)]
)
def test_estimates_grow_with_words_width_and_k(larger):
    usual, more = (kmeans(*n) for n in ((100_000, 768, 600), larger))
    assert more.memory > usual.memory and more.flops > usual.flops


def test_a_retry_doubles_memory_and_time_up_to_the_limits():
    first, second = asked(LARGE), asked(LARGE, attempt=2)
    assert (second["mem_mb"], second["runtime"]) == (2 * first["mem_mb"], 2 * first["runtime"])
    capped = asked(LARGE, attempt=3, max_minutes=30, max_memory_mb=4000)
    assert (capped["mem_mb"], capped["runtime"]) == (4000, 30)


def test_only_large_jobs_get_threads_and_one_gpu():
    cluster = {"cpu_partition": "cpu", "gpu_partition": "gpu", "account": "lab"}
    keys = ("threads", "gpu", "slurm_partition", "slurm_account")
    assert [asked(SMALL, **cluster)[key] for key in keys] == [1, 0, "cpu", "lab"]
    assert [asked(LARGE, **cluster)[key] for key in keys] == [8, 1, "gpu", "lab"]
    assert set(asked(LARGE)) == {"mem_mb", "runtime", "threads"}


def test_only_light_rules_run_on_the_login_node():
    assert is_light(cost.table_work(250_000))
    assert not is_light(cost.table_work(10_000_000))


def test_the_local_profile_and_settings_on_the_command_line(project):
    printed = project.command(
        "run", "download", "--quiet=reason", "--profile", "local", "--config", "compute={gpu: true}"
    )
    assert re.search(r"Provided resources: .*gpu=\D*1\b", printed) and "mem_mb=" in printed


def test_a_job_that_was_given_no_gpu_sees_none_and_its_pools_are_limited(monkeypatch):
    assert asked(LARGE, gpu=False)["gpu"] == 0
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "2"})
    with zarr.config.set({"threading.max_workers": None}):
        confine(3, 1)
        assert zarr.config.get("threading.max_workers") == 3
        assert (os.environ["RAYON_NUM_THREADS"], os.environ["CUDA_VISIBLE_DEVICES"]) == ("3", "2")
        confine(3, 0)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == ""


def test_local_jobs_take_turns_on_the_machines_gpu(project, monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A100 (UUID: GPU-5d5b)'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    host = tmp_path / "Snakefile"
    asked = "study.requests.resources['gpu']({'key': study.plan.jobs.of(Tune)[0].name[-16:]})"
    host.write_text(
        f"from conceptgrid.tuning.jobs import Tune\ninclude: {str(bundle() / 'Snakefile')!r}\n"
        f"print('GPUs:', {asked})\n"
    )
    assert "GPUs: 1" in project.run("--snakefile", host, "--dry-run", "download")


@pytest.mark.parametrize("status", [0, 1])
def test_sacct_is_used_only_where_it_answers(monkeypatch, tmp_path, status):
    (tmp_path / "sacct").write_text(f"#!/bin/sh\nexit {status}\n")
    (tmp_path / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert has_accounting() == (status == 0)
