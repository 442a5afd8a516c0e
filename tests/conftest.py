import gc
from functools import cache
from pathlib import Path

import pytest

from tests.tiny_models import save_tiny_model

# Each parallel process takes whole files, in this order. The long ones start early, so that none
# is left at the end. The first three do not wait for a study that another is making.
FIRST = "workflow/test_release.py workflow/test_kills.py manual/test_recipes.py "
FIRST += "workflow explorer manual devices concepts differences report probes"


def pytest_configure():
    gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    places = [Path(__file__).parent / name for name in FIRST.split()]

    @cache
    def rank(path):
        return next(
            (n for n, place in enumerate(places) if path.is_relative_to(place)), len(places)
        )

    items.sort(key=lambda item: rank(item.path))


def pytest_collection_finish():
    gc.freeze()  # Or each collection searches all of torch and transformers.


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
