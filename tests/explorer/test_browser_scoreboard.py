"""The scoreboard's view, and what a concept's page says of held-out words, partners and sources."""

import shutil
from contextlib import chdir

import pytest

from tests.concepts.test_scoreboard import CONFIG, write_sources
from tests.explorer.browser import CELL, table
from tests.planning import run
from tests.workflow.project import tagged_sentences

KEYS = ["variant", "layer", "algorithm"]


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


def test_the_best_cell_stands_against_its_rivals_with_examples(visit, study, tmp_path):
    rows = table(study, "comparisons").query("best and measure == 'accuracy'")
    visit.copy_to(tmp_path)
    with visit.editing("study") as data:
        data["guarded"] = True
    visit.wants_words = False
    visit.open("scoreboard")
    assert visit.texts(".finding")[0].startswith("The chosen cell (tiny, ")
    shown = rows.head(20)
    assert visit.column("Its score") == [f"{score:.3f}" for score in shown["other_score"]]
    assert visit.column("This cell is") == shown["verdict"].replace("tie", "tied").tolist()

    visit.page.get_by_text("Where it disagrees").nth(11).click()
    visit.page.locator(".disagreement").first.wait_for()
    assert set(visit.texts(".disagreement .sentence")) == {"•••"}
    visit.click(visit.page.get_by_role("button", name="Show words"))
    if not visit.page.locator(".disagreement").count():
        visit.page.get_by_text("Where it disagrees").nth(11).click()
    visit.page.locator(".disagreement mark").first.wait_for()
    ahead, behind = (int(text.split()[-2]) for text in visit.texts(".disagreement h3"))
    first = table(study, "scoreboard").query("seed == 0")
    own, other = (
        first.merge(rows.iloc[[11]], left_on=KEYS, right_on=[side + key for key in KEYS]).iloc[0]
        for side in ("", "other_")
    )
    assert ahead - behind == round((own["accuracy"] - other["accuracy"]) * own["held_out_words"])


def test_another_cell_sees_the_same_comparison_from_its_side(visit, study):
    rows = table(study, "comparisons").query("best and measure == 'fvu' and comparison == 'layers'")
    row = rows.loc[rows["difference"].abs().idxmax()]
    visit.open("scoreboard", measure="fvu")
    with visit.moving():
        name = f"{row['variant']}, layer {row['other_layer']}, {row['algorithm']}"
        visit.page.get_by_label("Compare").select_option(label=name)
    at = visit.column("Against").index(f"layer {row['layer']}")
    ends = f"{-row['difference_high']:.3f} to {-row['difference_low']:.3f}"
    assert visit.column("95% interval")[at] == ends.replace("-", "\N{MINUS SIGN}")
    turned = {"better": "worse", "worse": "better", "tie": "tied"}
    assert visit.column("This cell is")[at] == turned[row["verdict"]]


def test_without_tags_a_cell_is_compared_in_the_variance_it_leaves(tab, tiny_model, tmp_path):
    shutil.copytree(tiny_model("bert"), tmp_path / "bert")
    lines = (" ".join(word for word, _ in each) + "\n" for each in tagged_sentences(200))
    (tmp_path / "plain.txt").write_text("".join(lines))
    task = {"data": "plain.txt", "format": "lines", "near_copies": "ignore"}
    concepts = {"layers": 1, "clusters": [2, 12]}
    with chdir(tmp_path):
        run(
            {"models": {"tiny": "bert"}, "tasks": {"plain": task}, "concepts": concepts},
            ["scoreboard", "comparisons"],
        )
    tab.folder = tmp_path / "results/report"
    tab.open("scoreboard")
    assert "of 2 cells rebuild the vectors better than random centres" in tab.texts(".finding")[0]
    verdicts = dict(zip(tab.column("Against"), tab.column("This cell is"), strict=True))
    assert set(verdicts) == {"K = 12", "principal components", "random centres"}
    assert verdicts["K = 12"] == "worse"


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
