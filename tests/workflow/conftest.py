import os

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
