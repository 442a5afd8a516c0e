"""A container's limits hold, whatever the machine has."""

import os
import subprocess
import sys

import pytest

from conceptgrid.engine import machine

THREADS = """
import os, sys
os.cpu_count = lambda: 64
from conceptgrid.cli import main
try:
    main()
finally:
    import torch, threadpoolctl
    print({torch.get_num_threads(), *(p["num_threads"] for p in threadpoolctl.threadpool_info())})
"""


def test_a_command_keeps_to_the_cores_that_it_may_use():
    # joblib takes this variable as it takes a control group's quota.
    kept = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    command, limited = [sys.executable, "-c", THREADS, "--help"], {"LOKY_MAX_CPU_COUNT": "1"}
    printed = subprocess.run(command, env=kept | limited, capture_output=True, text=True).stdout
    assert printed.splitlines()[-1] == "{1}"


JOB = "system.slice/slurmstepd.scope/job_7"


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"memory.max": "max"}, 8192),
        ("0::/", {"memory.max": 2**30}, 1024),
        ("0::/", {"memory.max": 2**62}, 8192),
        (
            f"0::/{JOB}/step_0/task_0",
            {
                f"{JOB}/step_0/task_0/memory.max": "max",
                f"{JOB}/memory.max": 2**31,
                "system.slice/memory.max": 2**32,
                "other/memory.max": 2**20,
            },
            2048,
        ),
        (
            "5:cpu:/other\n4:memory:/slurm/job_7/step_0",
            {
                "memory/slurm/job_7/memory.limit_in_bytes": 2**31,
                "memory/other/memory.limit_in_bytes": 2**20,
            },
            2048,
        ),
        # A container is told its group's name on the host, but sees it as the root.
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 2**30}, 1024),
    ],
)
def test_memory_is_the_least_limit_of_its_control_groups(
    tmp_path, monkeypatch, groups, limits, expected
):
    for name, text in (limits | {"groups": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path / "groups")
    monkeypatch.setattr(machine, "_GROUP_TREE", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 2**33}))
    assert machine.memory_mb() == expected
