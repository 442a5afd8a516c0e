import pytest

from conceptgrid.models.sources.source import ModelSource


@pytest.fixture(scope="session")
def tiny(tiny_model):
    """From an architecture's name to the source of a tiny model."""
    return lambda name: ModelSource(str(tiny_model(name)))
