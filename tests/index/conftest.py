import pytest

from conceptgrid.concepts import task_choice
from conceptgrid.engine import memo


@pytest.fixture(autouse=True)
def small_samples(tmp_path, monkeypatch):
    """Each test has its own folder, and a sample has only twice the fitted words."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(task_choice, "FEWEST_SAMPLED", 0)
    monkeypatch.setattr(memo, "_unwritten", {})
