import shutil
from contextlib import chdir
from functools import cache
from unittest.mock import patch

import pytest

from tests.explorer.browser import Visit
from tests.explorer.chromium import PROGRAM, VIEWPORT, Chromium
from tests.planning import brief_linear_probes, made_once, run
from tests.tiny_models import save_tiny_model


def finished_once(tmp_path_factory, name, write_inputs, config, figures=()):
    """The folder of a finished study. Parallel test processes share it, so leave it as it is."""

    def make(folder):
        write_inputs(folder)
        with chdir(folder):
            run(config, figures)

    return made_once(tmp_path_factory, name, make)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    from tests.explorer.study import CONFIG, write_data

    def write_inputs(folder):
        save_tiny_model("bert", folder / "bert")
        save_tiny_model("bert", folder / "tuned", seed=1)
        write_data(folder)

    with brief_linear_probes():
        return finished_once(tmp_path_factory, "explored", write_inputs, CONFIG)


@pytest.fixture(scope="session")
def chat_study(tmp_path_factory):
    from tests.explorer.chat_study import CONFIG, write_inputs

    # As in a large study, the concepts, codes, words and passages fill several files.
    with (
        patch("conceptgrid.explorer.atlas.codes.ENTRIES_PER_LINE", 6000),
        patch("conceptgrid.explorer.atlas.codes.ROWS_PER_FILE", 256),
        patch("conceptgrid.explorer.atlas.concepts.CONCEPTS_PER_FILE", 50),
        patch("conceptgrid.explorer.atlas.vocabulary.ENTRIES_PER_FILE", 300),
        patch("conceptgrid.explorer.atlas.passages.ROWS_PER_FILE", 200),
    ):
        return finished_once(tmp_path_factory, "chats", write_inputs, CONFIG)


@pytest.fixture
def own_study(study, tmp_path, monkeypatch):
    """A copy of the study, as the current folder."""
    folder = shutil.copytree(study, tmp_path / "study")
    monkeypatch.chdir(folder)
    return folder


@cache
def _chromium(config):
    playwright = pytest.importorskip("playwright.sync_api")
    if not PROGRAM:
        pytest.skip("needs Chromium; on Debian, .ci/browser installs it")
    config.add_cleanup((started := Chromium(playwright)).close)
    return started


@pytest.fixture
def browser(pytestconfig):
    with (chromium := _chromium(pytestconfig)).in_use():
        yield chromium.browser


@pytest.fixture
def tab(browser, pytestconfig):
    """A browser tab. The test fails if the page logs a problem or asks the network for anything.

    Tests take turns in one tab. For a lasting change, such as an init script, use `own_visit`.
    """
    visit = Visit((chromium := _chromium(pytestconfig)).page, None)
    yield visit
    problems = visit.stop_listening()
    chromium.reset_page()
    assert problems == []


@pytest.fixture
def own_visit(browser, study):
    """As `visit`, in a window that no other test uses."""
    with browser.new_context(viewport=VIEWPORT) as context:
        yield (visit := Visit(context.new_page(), study / "results/report"))
        assert visit.problems == []


@pytest.fixture
def visit(tab, study):
    tab.folder = study / "results/report"
    return tab


@pytest.fixture
def chat_visit(tab, chat_study):
    tab.folder = chat_study / "results/report"
    return tab
