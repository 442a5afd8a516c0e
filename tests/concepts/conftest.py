import pytest

from tests.planning import brief_linear_probes


@pytest.fixture(scope="module")
def brief_probes():
    """For a module whose studies have the linear probe as a baseline, and never need its best."""
    with brief_linear_probes():
        yield
