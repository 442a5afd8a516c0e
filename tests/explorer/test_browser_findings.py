"""The overview's findings, and the header's tabs."""

from contextlib import chdir
from pathlib import Path

from conceptgrid.study.findings import verdicts


def test_the_overview_opens_with_the_closing_lines_and_each_leads_to_its_cell(visit, study):
    with chdir(study):
        lines = [*verdicts(Path("results"), [*Path("results/tables").glob("*.tsv")])]
    visit.open("overview")
    said = visit.texts(".topic li p")
    assert len(said) == len(lines) >= 4 and all(text.endswith(".") for text in said)
    assert all(any(text in line for line in lines) for text in said)
    assert visit.page.locator(".topics").bounding_box()["y"] < 200
    views = []
    for link in visit.links(".topic li > a"):
        visit.follow(link)
        assert visit.texts("[role=alert]") == []  # Nothing stands in for the cell.
        views.append(visit.address[0])
        if views[-1] == "concepts":
            assert f"layer {visit.address[1]['layer']}" in lines[0] and "layer" in visit.address[1]
    assert len(views) == len(said)
    assert views[:4] == ["concepts", "scoreboard", "scoreboard", "probes"]


def test_the_tabs_are_one_line_that_shows_the_current_one(visit):
    for width in (1280, 400):
        visit.page.set_viewport_size({"width": width, "height": 700})
        visit.open("reliance", width=width)
        boxes = [tab.bounding_box() for tab in visit.page.locator("nav a").all()]
        current = visit.page.locator("nav [aria-current]").bounding_box()
        assert len({round(box["y"]) for box in boxes}) == 1
        assert 0 <= current["x"] <= width - current["width"]
        assert visit.page.evaluate("document.documentElement.scrollWidth") == width
