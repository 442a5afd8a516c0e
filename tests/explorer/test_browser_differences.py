"""The views of contrasts and of sparse probes, and their figures."""

import re
from contextlib import chdir
from unittest.mock import patch

import pytest
from matplotlib.text import Text

from conceptgrid.differences.contrasts.drawing import MOST_LINES, Panel, draw_contrasts
from conceptgrid.store.figures import legible
from tests import planning
from tests.explorer.browser import table
from tests.explorer.conftest import finished_once
from tests.explorer.labelled_study import CONFIG, MARKED, write_inputs
from tests.explorer.study import ARABIC, HEBREW


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    # As in a large study, the concepts fill several files.
    with (
        patch("conceptgrid.explorer.atlas.concepts.CONCEPTS_PER_FILE", 8),
        planning.brief_linear_probes(),
    ):
        return finished_once(tmp_path_factory, "labelled", write_inputs, CONFIG)


@pytest.fixture
def visit(tab, labelled):
    tab.folder = labelled / "results/report"
    return tab


@pytest.fixture
def drawn(monkeypatch):
    """The texts of the figures that are drawn, which are then not saved."""
    texts = []

    def save(figure, path, **_):
        texts[:] = [text.get_text() for text in figure.findobj(Text)]
        path.touch()

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", save)
    return texts


def strongest(labelled, task):
    rows = table(labelled, "contrasts", task=task)
    return rows[rows["layer"] == rows.loc[rows["z"].idxmax(), "layer"]]


def test_the_overview_leads_to_a_contrast_and_on_to_its_concept(visit, labelled):
    rows = strongest(labelled, "pets")
    found, first = rows[rows["q"] <= 0.05], rows.query("label == 'pets'").iloc[0]
    visit.open("overview")
    topic = visit.page.locator(".topic", has_text="What sets a label apart?")
    visit.click(topic.get_by_role("link").first)
    assert f"layer {first['layer']}" in visit.texts("hgroup p")[0]
    assert visit.texts("#found")[0].startswith(f"{found['concept'].nunique()} of ")
    assert not visit.loaded("concepts-") and len(visit.loaded("contrasts-")) == 1
    assert visit.address[1]["label"] == "pets"
    line = visit.page.get_by_label("Contrasts", exact=True).locator("tbody tr").first
    shares = [f"{first[key]:.1%}" for key in ("share", "other_share")]
    cells = [text.strip() for text in line.locator("td").all_inner_texts()]
    assert cells[1].startswith(f"#{first['concept']} cat")
    assert (cells[2:4], cells[-1]) == (shares, "✓ yes")
    line.locator("summary").click()
    line.locator("details mark").first.wait_for()
    assert line.locator("mark").all_inner_texts() == ["cat"] * 3
    visit.click(line.locator(".read").first)
    assert visit.texts(".token.shaded[aria-current]") == ["cat"]
    assert f"#{first['concept']}" in visit.texts(".panel .number")
    visit.back()

    visit.click(line.locator("a.concept"))
    own = visit.page.get_by_label("Contrasts by label").locator("td").all_inner_texts()
    assert [text.strip() for text in own[:3]] == ["commoner in pets", *shares]
    visit.click(visit.page.get_by_role("link", name="pets", exact=True))
    assert (visit.address[0], visit.address[1]["label"]) == ("contrasts", "pets")


def test_each_of_several_labels_is_shown_as_text_with_its_word(visit):
    visit.page.set_viewport_size({"width": 360, "height": 700})
    visit.open("contrasts", task="odd", layer=0)
    for label, word in MARKED.items():
        visit.click(visit.page.get_by_label("All labels").get_by_role("link", name=label).first)
        assert visit.texts("h2")[0] == f"Commoner in “{label}” than in the other labels"
        assert word is None or visit.texts("mark")[0] == word
        assert visit.page.locator("main b").count() == 0
        assert visit.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    with visit.moving():
        visit.page.get_by_label("Task").select_option("pets")
    assert visit.page.get_by_role("alert").count() == 0
    for label in MARKED:
        visit.open("sparse-probes", task="odd", layer=0, k=1, label=label)
        assert f"The concept chosen for “{label}”" in visit.texts("h2")
        assert visit.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert visit.page.locator("header").bounding_box()["height"] < 140


def test_no_difference_and_too_few_texts_are_said_plainly(visit):
    visit.open("contrasts", task="random", layer=0)
    assert visit.texts("#found")[0].startswith("Nothing differs.")
    visit.open("concept", task="random", layer=0, concept=0)
    assert "It is not clearly commoner or rarer in any label." in visit.texts("main")[0]
    visit.open("contrasts", task="few")
    (text,) = visit.texts("#found")
    assert text.startswith("Nothing could be tested.") and "needs" in text
    visit.open("sparse-probes", task="few")
    assert visit.texts("#found")[0].startswith("No probe could be fitted.")


def test_sparse_probes_name_their_ties_concepts_and_words(visit, labelled):
    rows = table(labelled, "sparse_probes", task="pets").query("baseline.isna()")
    layer = rows.groupby("layer")["validation_accuracy"].mean().idxmax()
    row = rows.query(f"layer == {layer} and k == 1").iloc[0]
    visit.open("sparse-probes")
    visit.click(visit.page.get_by_role("link", name="1", exact=True))
    assert f"layer {layer}" in visit.texts("hgroup p")[0]
    (text,) = visit.texts("#found")
    assert text.startswith(f"A probe on 1 concept has an accuracy of {row['accuracy']:.3f}")
    assert "words" in row["ties"] and "single words" in text.partition("It ties with")[2]
    assert visit.texts(".units .number") == [f"#{row['units']}"]
    assert visit.texts(".units .title .note")[0].endswith("for “pets”")
    assert visit.texts(".units mark") == ["cat"] * 4
    assert {"Accuracy", "AUROC", "20"} < set(visit.page.locator("svg text").all_text_contents())
    visit.click(visit.page.locator(".units .title a").last)
    assert visit.texts("h1") == ["“cat”"]


def test_each_finding_leads_to_its_very_cell(visit):
    visit.open("overview")
    links = visit.links(".topic li > a")
    assert links
    for link in links:
        visit.follow(link)
        assert visit.texts("[role=alert]") == [], visit.address


def test_no_view_holds_a_word_of_the_data_until_asked(visit):
    visit.wants_words = False
    for view in ("contrasts", "sparse-probes", "table", "overview"):
        visit.open(view, task="pets", table="sparse_probes")
        assert not re.search(r"\bcat\b", visit.page.inner_html("main"))
        assert visit.page.locator("#offer").count() == 1


def test_the_figures_name_what_was_found_and_what_was_not(labelled, drawn, tmp_path):
    texts = {}
    with chdir(labelled):
        for report in planning.plan(CONFIG).reports:
            if report.RULE in ("contrast_figure", "sparse_probe_figure"):
                with patch.object(type(report), "outputs", [tmp_path / "figure.png"]):
                    report.write()
                texts[report.RULE] = "\n".join(drawn)
    first = strongest(labelled, "pets").query("label == 'pets'").iloc[0]
    for text in (f"#{first['concept']} cat", "<b>$x^$</b>", "Nothing differs", "Too few texts"):
        assert text in texts["contrast_figure"]
    for text in ("+ cat", "\ntie\n", "single words", "No probe could be fitted"):
        assert text in texts["sparse_probe_figure"]


def test_the_figure_of_very_many_labels_keeps_the_clearest(drawn, tmp_path):
    figures = {"concept": 0, "share": 0.5, "other_share": 0.1, "confirmed": None}
    figures |= {"log_odds_ratio": 2, "log_odds_low": 1, "log_odds_high": 3}
    leading = [figures | {"label": f"label {n}"} for n in range(1000)]
    summary = {"concepts": 1, "found": 1, "confirmed": None, "labels": leading, "leading": leading}
    draw_contrasts([Panel("title", summary, {0: "#0 cat"})], tmp_path / "figure.png")
    assert [x for x in drawn if x.startswith("label")] == [f"label {n}" for n in range(MOST_LINES)]
    assert "clearest 100 of 1,000 labels" in "\n".join(drawn)


@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        (" \n\u200b", "(blank)"),
        ("two\nlines", "two lines"),
        ("x" * 99, "x" * 19 + "…"),
        (f"{HEBREW} · {ARABIC} (5)", f"\u200e{HEBREW}\u200e · {ARABIC}\u200e (5)\u200e"),
    ],
)
def test_any_name_fits_one_line_of_a_figure(name, spelled):
    assert legible(name, 20) == spelled
