"""The view of a probe's direction."""

import pytest

from tests.explorer.browser import table
from tests.interventions import topics


@pytest.fixture(scope="session")
def directed(tmp_path_factory):
    return topics.finished_study(tmp_path_factory)


@pytest.fixture
def visit(tab, directed):
    tab.folder = directed / "results/report"
    return tab


def test_the_overview_leads_to_the_effects_and_to_the_search(visit, directed):
    steered = table(directed, "directions", task="used", kind="steer").iloc[0]
    visit.open("overview")
    visit.click(visit.page.locator("main a[href^='#/directions']").first)
    assert visit.address == ("directions", {"model": "m", "task": "used", "label": "animal"})
    assert f"at strength {steered['strength']:g}" in visit.texts(".lead")[0]
    assert visit.texts(".badge") == ["▲ above control"] * 2
    own, random, shuffled = visit.texts(".rates td:last-child")[:3]
    assert own.startswith(f"{steered['effect']:.3f} (") and "±" in random and "±" in shuffled
    trials = visit.texts("[aria-label=Trials] tbody tr")
    assert len(trials) == len(table(directed, "direction_trials", task="used"))
    assert [f"layer {steered['layer']}" in each for each in trials if "★" in each] == [True]
    assert visit.texts("pre")[0].endswith("--probe results/probes/best/m-used --label animal")


def test_another_task_opens_on_its_own_label(visit):
    visit.open("directions", task="ignored")
    assert "towards “warm”" in visit.texts("hgroup p")[0]
    assert visit.texts(".badge") == ["○ not above control"] * 2
