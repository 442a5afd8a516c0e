import json
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from tests.workflow.project import Project


@pytest.fixture
def project(tmp_path):
    """A project that has not run yet."""
    return Project.create(tmp_path / "project")


@pytest.fixture(scope="session")
def finished_original(tmp_path_factory):
    """The project after one run. Parallel test processes share it, so leave it as it is."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root
    printed = root / "finished.txt"
    with FileLock(root / "finished.lock"):
        if not printed.exists():
            printed.write_text(Project.create(root / "finished").run())
    return Project(root / "finished"), printed.read_text()


@pytest.fixture
def finished(finished_original, tmp_path):
    """A copy of the project after one run."""
    return finished_original[0].copy(tmp_path / "project")


@pytest.fixture(scope="session")
def both_original(finished_original):
    """The finished project after probes were added and run. Leave it as it is."""
    root = finished_original[0].folder.parent
    with FileLock(root / "both.lock"):
        if not (root / "both.done").exists():
            shutil.rmtree(root / "both", ignore_errors=True)
            finished_original[0].copy(root / "both").add_probes().run()
            (root / "both.done").touch()
    return Project(root / "both")


@pytest.fixture
def both(both_original, tmp_path):
    """A copy of the project after a run of both halves."""
    return both_original.copy(tmp_path / "project")


@pytest.fixture
def fault(monkeypatch, tmp_path):
    """Arm one fault for the processes that the test starts; see faults/sitecustomize.py."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("faults")), prepend=os.pathsep)

    def arm(action, event, pattern):
        fuse = tmp_path / "fuse"
        fuse.touch()
        monkeypatch.setenv("FAULT", json.dumps([action, event, pattern, str(fuse)]))
        return fuse

    return arm
