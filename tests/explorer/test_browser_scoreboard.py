"""The scoreboard's view, and what a concept's page says of held-out words, partners and sources."""

import shutil
from contextlib import chdir

import pytest

from tests.concepts.test_scoreboard import CONFIG, write_sources
from tests.explorer.browser import CELL, table
from tests.planning import run


def test_the_scoreboard_names_the_best_and_what_it_does_not_beat(visit, study, tmp_path):
    rows = table(study, "scoreboard").assign(accuracy=0.5)
    rows.loc[rows.eval("algorithm == 'ward' and layer == 1"), "accuracy"] = 0.75
    rows.loc[rows["baseline"].isin(["linear-probe", "control-task"]), "accuracy"] = 0.875
    visit.copy_to(tmp_path)
    visit.write("table-scoreboard", rows)
    visit.open("scoreboard")
    assert visit.texts(".verdict") == [
        "Best: ward in layer 1, at 0.750. It does not beat linear-probe."
    ]
    assert set(rows["baseline"].dropna()) < set(visit.page.locator("svg text").all_text_contents())
    visit.open("scoreboard", measure="fvu", variant="tuned")
    means = (
        table(study, "scoreboard", variant="tuned").groupby(["algorithm", "layer"])["fvu"].mean()
    )
    best = "Best: {} in layer {}, at {:.3f}.".format(*means.idxmin(), means.min())
    assert visit.texts(".verdict")[0].startswith(best)


def test_a_concept_shows_how_it_and_its_name_hold(visit, study):
    row = table(study, "concept_names", **CELL).dropna(subset="held_out_precision").iloc[0]
    visit.open("concept", **CELL, concept=row["concept"])
    (text,) = visit.texts("#held-out")
    assert (
        f"{row['held_out_words']} held-out word" in text and f"F1 of {row['name_f1']:.2f}" in text
    )
    assert float(text.split("right for ")[1].split("%")[0]) == pytest.approx(
        100 * row["held_out_precision"], abs=0.51
    )


def test_a_concept_shows_its_sources_and_its_partner_in_another_model(visit, tiny_model, tmp_path):
    shutil.copytree(tiny_model("bert"), tmp_path / "bert")
    write_sources(tmp_path, "", 60, 0)
    write_sources(tmp_path, "-test", 5, 1)
    concepts = {"layers": 0, "clusters": 1, "held_out": False}
    with chdir(tmp_path):
        run(CONFIG | {"models": {"one": "bert", "two": "bert"}, "seeds": 0, "concepts": concepts})
    visit.folder = tmp_path / "results/report"
    visit.open("concept", model="one", concept=0)
    assert visit.texts(".flow h3") == ["In two, layer 0"]
    assert visit.texts(".flow .note") == ["Its partner is #0: the best Jaccard index is 1.00."]
    sources = visit.page.locator("section.card", has_text="Sources").last
    assert sources.locator(".label, .share").all_inner_texts() == ["en", "50%", "xx", "50%"]
    visit.open("overview")
    assert "Shared by the sources" in visit.texts("h2")
