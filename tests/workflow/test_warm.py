"""The server that spares jobs their imports."""

import os
import socket
import sys
import tempfile
from functools import partial

import pytest

from conceptgrid.engine.execution import warm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the server.")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(warm._VARIABLE, "")
    warm.start()
    with warm._servers.pop() as process:
        yield process


def served(server):
    return warm.call(partial(eval, f"__import__('os').getppid() == {server.pid}"), []) == 1


def test_it_outlives_a_script_that_hangs_up(server):
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(warm._address(os.environ[warm._VARIABLE]))
    assert served(server)


def test_a_job_that_exits_fails_with_its_reason(server, capfd):
    assert warm.call(partial(sys.exit, "my reason"), []) == 1
    assert "my reason" in capfd.readouterr().err


def test_a_long_temporary_path_leaves_jobs_to_themselves_and_nothing_behind(tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setenv(warm._VARIABLE, "")
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    warm.start()
    assert warm.call(os.getpid, []) == os.getpid() and not list(long.iterdir())
