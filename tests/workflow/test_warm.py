"""The server that spares jobs their imports."""

import os
import shutil
import socket
import sys
import tempfile
from functools import partial

import pytest

from conceptgrid.engine.execution import runs, warm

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
    with pytest.raises(warm.NoServer):
        warm.call(os.getpid, [])
    assert not list(long.iterdir())


def test_it_learns_what_a_kind_of_job_imports_but_leaves_a_users_modules_alone(server, tmp_path):
    (tmp_path / "mine.py").touch()
    ours = "conceptgrid.cluster.kernels.switch"
    first = f"import sys; sys.path.append({str(tmp_path)!r}); import mine, {ours}"
    found = f"sum(n * (x in __import__('sys').modules) for n, x in [(1, {ours!r}), (2, 'mine')])"
    assert warm.call(partial(eval, f"exec({first!r}) or 0"), [], kind="learning") == 0
    assert warm.call(partial(eval, found), [], kind="another") == 0
    assert warm.call(partial(eval, found), [], kind="learning") == 1


def test_work_is_not_blamed_when_the_server_is_stopped(server):
    class Stopping:
        def __reduce__(self):
            return sys.exit, ()

    with pytest.raises(InterruptedError, match="was stopped"):
        warm.call(Stopping(), [])


def test_a_job_has_its_own_variables(server):
    work = partial(eval, "int(__import__('os').environ.get('MY_THREADS', 0))")
    assert (warm.call(work, [], {"MY_THREADS": "3"}), warm.call(work, [])) == (3, 0)


def test_a_local_job_starts_no_script_and_leaves_no_mark(finished):
    shutil.rmtree(finished.folder / ".snakemake")
    (finished.folder / "results/tables/taggers.tsv").unlink()
    assert finished.ran("results/tables/taggers.tsv", "--skip-script-cleanup")["tagger_table"]
    assert not list(finished.folder.glob(".snakemake/scripts/*"))
    assert not list((finished.folder / runs.FOLDER).iterdir())
