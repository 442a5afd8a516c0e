"""The scoreboard's view, and what a concept's page says of held-out words, partners and sources."""

import shutil
from contextlib import chdir

import pytest

from tests.concepts.test_scoreboard import CONFIG, write_sources
from tests.explorer.browser import CELL, table
from tests.planning import run


def test_the_scoreboard_names_the_best_and_what_it_does_not_beat(visit, study, tmp_path):
    rows = table(study, "scoreboard").assign(accuracy=0.875, validation_accuracy=0.5)
    rows = rows.assign(beats="majority", ties="pca, random", beaten_by="linear-probe")
    chosen = rows.eval("algorithm == 'ward' and layer == 1")
    rows.loc[chosen, ["accuracy", "validation_accuracy"]] = 0.75
    visit.copy_to(tmp_path)
    visit.write("table-scoreboard", rows)
    visit.open("scoreboard")
    assert visit.texts(".verdict") == [
        "Best by cross-validation on train: ward in layer 1, at 0.750 on the test split. "
        "In accuracy, it is beaten by linear-probe. Its accuracy ties with pca, random."
    ]
    assert set(rows["baseline"].dropna()) < set(visit.page.locator("svg text").all_text_contents())
    visit.open("scoreboard", measure="fvu", variant="tuned")
    fvu = rows.loc[chosen & (rows["variant"] == "tuned"), "fvu"].mean()
    assert f"ward in layer 1, at {fvu:.3f}" in visit.texts(".verdict")[0]


def test_a_concept_shows_how_it_and_its_name_hold(visit, study):
    row = table(study, "concept_names", **CELL).dropna(subset="held_out_precision").iloc[0]
    visit.open("concept", **CELL, concept=row["concept"])
    (text,) = visit.texts("#held-out")
    assert f"{row['held_out_words']} scored held-out word" in text
    assert f"F1 of {row['name_f1']:.2f}" in text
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
