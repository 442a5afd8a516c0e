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


@pytest.mark.parametrize(("limit", "expected"), [("max", 8192), (2**30, 1024), (2**62, 8192)])
def test_memory_is_the_containers_where_that_is_less(tmp_path, monkeypatch, limit, expected):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(machine, "_MEMORY_LIMITS", [tmp_path / "memory.max", tmp_path / "absent"])
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 2**33}))
    assert machine.memory_mb() == expected
