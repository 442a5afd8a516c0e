import gc
from functools import cache
from pathlib import Path

import pytest

from tests.tiny_models import save_tiny_model


def pytest_collection_finish():
    gc.freeze()  # Or each collection searches all of torch and transformers.
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """From an architecture's name to the folder of a tiny model. Tests share it, so only read."""
    return cache(lambda name: save_tiny_model(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real data sets in ../shared")
    return folder
