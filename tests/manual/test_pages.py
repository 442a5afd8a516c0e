import re
import runpy

import pytest
import yaml

from conceptgrid.study.config import validate
from tests.manual.pages import PAGES, ROOT, blocks, name, prose


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")], ids=name)
def test_configs_are_valid(page):
    """A page shows parts of a config, which may name these models and tasks."""
    tasks = dict.fromkeys(["tweets", "comments", "conll"], "texts.csv")
    around = {"models": {"gpt2": "gpt2"}, "tasks": tasks}
    if page.stem == "tutorial":
        example = yaml.safe_load((ROOT / "config" / "config.yaml").read_text())
        around = {key: example[key] for key in ("models", "tasks", "concepts")}
    for code in blocks(page, "yaml"):
        shown = yaml.safe_load(code)
        config = validate(around | shown)
        assert config.model_fields_set >= shown.keys()


def test_the_reproduction_shows_the_results_that_are_kept():
    page = (ROOT / "docs" / "findings" / "reproduction.md").read_text()
    build = runpy.run_path(ROOT / "docs" / "findings" / "reproduction" / "build.py")
    assert set(re.findall(r"<!-- (\w+) -->", page)) == build["TABLES"].keys()
    assert build["filled"](page) == page
