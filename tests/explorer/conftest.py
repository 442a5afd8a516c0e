import os
import shutil
from contextlib import chdir

import pytest
from filelock import FileLock

from tests.explorer.browser import Visit
from tests.tiny_models import save_tiny_model


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The folder of a finished study. Parallel test processes share it, so leave it as it is."""
    from tests.explorer.study import CONFIG, write_data
    from tests.planning import run

    root = tmp_path_factory.getbasetemp()
    folder = (root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root) / "explored"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "results/report/index.html").exists():
            save_tiny_model("bert", folder / "bert")
            save_tiny_model("bert", folder / "tuned", seed=1)
            write_data(folder)
            with chdir(folder):
                run(CONFIG)
    return folder


@pytest.fixture
def own_study(study, tmp_path, monkeypatch):
    """A copy of the study, as the current folder."""
    folder = shutil.copytree(study, tmp_path / "study")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium; on Debian, .ci/browser installs it")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, study):
    """A browser tab. The test fails if the page logs a problem or asks the network for anything."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        visit = Visit(context.new_page(), study / "results/report")
        yield visit
        assert visit.problems == []
