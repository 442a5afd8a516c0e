import warnings
from contextlib import chdir

import pandas as pd
import pytest
from matplotlib import font_manager

from conceptgrid.concepts.paper import figures, tables
from conceptgrid.concepts.paper.grid import CELL, Grid, name_layers
from conceptgrid.concepts.paper.reports import Paper
from conceptgrid.concepts.reports.alignment_figure import draw_alignment
from conceptgrid.engine.records import record_path
from conceptgrid.store.atomic import write_json
from conceptgrid.store.figures import figure
from conceptgrid.store.markdown import markdown_table
from conceptgrid.store.tables import read_table
from tests.explorer.study import write_data
from tests.planning import run_for
from tests.tiny_models import save_tiny_model

ALGORITHMS = [
    "kmeans",
    {"name": "leaders", "groups": 200, "seeds": [0], "variants": ["tuned"]},
    {"name": "few-ward", "method": "ward", "words": 300},
    {"name": "few-kmeans", "method": "kmeans", "words": 300, "layers": [3]},
]


def paper_of(folder, models, **concepts):
    save_tiny_model("bert", folder / "bert")
    save_tiny_model("bert", folder / "other", seed=1)
    write_data(folder)
    task = {"data": "corpus.conllu", "labels": "upos"}
    config = {"models": models, "tasks": {"pos": task}, "seeds": [0, 1], "concepts": concepts}
    with chdir(folder):
        plan = run_for(config | {"changes": False}, "alignment", "concept_table")
        for number, cell in enumerate(plan.concepts.cells):
            record = {"cpu_seconds": 10 + number % 2, "memory_mb": 512}
            write_json(record_path(cell.fit), record)
        (paper,) = plan.jobs.of(Paper)
        paper.run()
    return folder / paper.outputs[0]


def test_a_full_grid_gives_every_table_and_figure_about_words(tmp_path):
    models = {
        "one|<b>": {"name": "bert", "tuned": {"pos": "other"}},
        "two": {"name": "other", "tuned": {"pos": "bert"}},
    }
    grid = {"variants": ["base", "tuned"], "clusters": 8, "thetas": [0.3, 0.9]}
    paper = paper_of(tmp_path, models, algorithms=ALGORITHMS, **grid)
    names = {f"table-{n}.{kind}" for n in range(1, 6) for kind in ("tsv", "md", "parquet")}
    names |= {f"figure-{n}.{kind}" for n in (2, 3, 4, 5, 8, 9) for kind in ("png", "pdf")}
    assert {path.name for path in paper.iterdir()} == {"README.md", *names}
    data, budget, identical, costs, last = (read_table(paper / f"table-{n}") for n in range(1, 6))

    assert data[["train", "validation", "test"]].to_numpy().tolist() == [[140, 17, 17]]
    assert set(budget["algorithm"]) == set(last["algorithm"]) == {"kmeans", "leaders", "few-ward"}
    assert (set(budget["layer"]), set(last["layer"])) == ({1, 2, 3}, {3})
    assert set(budget["variant"]) == {"tuned"}
    assert identical.groupby("words")["algorithm"].agg(set).tolist() == [
        {"few-ward", "few-kmeans"},
        {"kmeans", "leaders"},
    ]
    seeds = budget.groupby("algorithm")["seeds"].max().to_dict()
    assert seeds == {"kmeans": 2, "leaders": 1, "few-ward": 1}
    scores = read_table(tmp_path / "results/tables/alignment.tsv")
    chosen = "model == 'two' and algorithm == 'kmeans' and layer == 2 and matching == 'type'"
    each = scores.query(f"{chosen} and variant == 'tuned' and theta == 0.3")["score"]
    found = budget.query(chosen).iloc[0][["score", "score_low", "score_high"]].tolist()
    assert found == pytest.approx([each.mean(), each.min(), each.max()], abs=1e-6)
    assert costs["cpu_seconds"].between(10, 11).all() and (costs["memory_mb"] == 512).all()
    assert r"| one\|\<b\> |" in (paper / "table-5.md").read_text()


def test_a_small_grid_says_what_the_rest_needs(tmp_path):
    paper = paper_of(tmp_path, {"one": "bert"}, layers=[1], clusters=8)
    assert [path.name for path in paper.glob("*.png")] == ["figure-3.png"]
    assert "It needs two algorithms with the same word budget" in (paper / "README.md").read_text()
    page = (paper / "README.md").read_text()
    assert "last" not in page
    assert "word budget in layer 1." in page and "Means over layer 1 and" in page


def test_algorithms_meet_in_the_variant_they_share_whatever_their_seeds_and_k(tmp_path):
    models = {"one": {"name": "bert", "tuned": {"pos": "other"}}}
    algorithms = ["kmeans", {"name": "ward", "variants": "base", "seeds": [7]}]
    algorithms.append({"name": "sae", "variants": "base", "seeds": [0], "epochs": 1})
    grid = {"variants": ["base", "tuned"], "layers": [1], "clusters": [6, 8]}
    paper = paper_of(tmp_path, models, algorithms=algorithms, **grid)
    expected = {("base", name, k) for name in ("kmeans", "ward", "sae") for k in (6, 8)}
    for number in (2, 3, 4):
        rows = read_table(paper / f"table-{number}")[["variant", "algorithm", "clusters"]]
        assert set(rows.itertuples(index=False, name=None)) == expected
    assert (paper / "figure-4.png").exists()


def test_the_budget_takes_wards_subset_and_each_models_own_last_layer():
    place = dict.fromkeys(CELL, "x") | {"variant": "base", "matching": "token", "theta": 0.95}
    rows = [
        place
        | {"model": model, "layer": layer, "method": method, "words": words}
        | {"algorithm": f"{method}{words}", "clustering": "", "alignment": 0.5}
        | {"coverage": 0.5, "score": 0.5, "shuffled_alignment": 0, "shuffled_alignment_high": None}
        for model, layer in [("deep", 6), ("deep", 12), ("shallow", 6)]
        for method in ("ward", "kmeans")
        for words in (10, 40)
    ]
    found = tables.models(Grid(pd.DataFrame(rows), None, None, None, None)).rows
    assert found[["model", "layer", "algorithm"]].to_numpy().tolist() == [
        [model, layer, algorithm]
        for model, layer in [("deep", 12), ("shallow", 6)]
        for algorithm in ("ward10", "kmeans40")
    ]


def even_grid():
    """Two models in different layers, with bars of one height that leave no room for a legend."""
    place = dict.fromkeys(CELL, "x") | {"variant": "base", "matching": "token", "theta": 0.95}
    scores = pd.DataFrame(
        place | {"model": model, "layer": layer, "method": name, "algorithm": name}
        for model, layer in [("deep", 3), ("deep", 9), ("shallow", 4)]
        for name in ("kmeans", "ward")
    )
    tags = pd.DataFrame({"best_tag": list("ABCDEF"), "size": 3 ** pd.RangeIndex(6).to_numpy()})
    concepts = scores[CELL].merge(tags, how="cross").assign(aligned=True)
    lengths = pd.DataFrame({"length": [2, 3], "occurrences": 5, "aligned_occurrences": 5})
    phrases = scores[CELL].merge(lengths, how="cross")
    return Grid(scores.assign(words=9, clustering=scores["method"]), concepts, None, None, phrases)


def test_layers_are_named_by_number(tmp_path, saved):
    grid = even_grid()
    assert name_layers(grid.upper) == "layers 3, 9 of deep and layer 4 of shallow"
    figures.tags_by_model(grid, tmp_path / "f.png")
    (axes,) = saved[-1].axes
    assert axes.get_title() == "x, kmeans"
    names = [text.get_text() for text in axes.get_legend().get_texts()]
    assert names == ["deep (base), layer 9", "shallow (base), layer 4"]


@pytest.mark.parametrize("draw", [figures.sizes, figures.tags_by_model, figures.phrasal_units])
def test_a_legend_is_on_the_page_and_covers_nothing(draw, tmp_path, saved):
    draw(even_grid(), tmp_path / "f.png")
    drawn = saved[-1]
    drawn.draw_without_rendering()
    for legend in (axes.get_legend().get_window_extent() for axes in drawn.axes):
        assert drawn.bbox.count_contains(legend.corners()) == 4
        for axes in drawn.axes:
            assert not legend.count_overlaps([axes.bbox, axes.xaxis.get_tightbbox()])


def test_chance_is_drawn_even_above_the_alignment(tmp_path, saved):
    place = dict.fromkeys(CELL, "x") | {"variant": "base", "matching": "token", "theta": 0.95}
    rows = {"layer": [1, 1, 2], "alignment": 0.1, "shuffled_alignment": [0.25, 0.75, 0.125]}
    draw_alignment(pd.DataFrame(place | rows), tmp_path / "f.png")
    (axes,) = saved[-1].axes
    (chance,) = (line for line in axes.lines if line.get_linestyle() == ":")
    assert chance.get_xydata().tolist() == [[1, 0.5], [2, 0.125]]
    assert axes.get_ylim()[1] > 0.5
    assert saved[-1].legends[0].get_texts()[-1].get_text() == "chance"


def draw_word(word, path):
    with figure(path, 1, 1) as drawn:
        drawn.text(0.1, 0.5, word)
    return path.read_bytes()


@pytest.mark.skipif(
    not any("NotoSansCJK" in file for file in font_manager.findSystemFonts()),
    reason="needs Noto CJK, which .ci/browser installs",
)
@pytest.mark.parametrize("words", ["猫犬", "ねこ", "고양"])
def test_fonts_installed_after_matplotlib_listed_them_are_used(words, tmp_path, monkeypatch):
    stale = [font for font in font_manager.fontManager.ttflist if "DejaVu" in font.name]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", stale)
    with warnings.catch_warnings(action="error", category=UserWarning):
        one, other = (draw_word(word, tmp_path / "f.png") for word in words)
    assert one != other  # The boxes for one script are all alike.
    assert b"CJK" not in (tmp_path / "f.pdf").read_bytes()  # Outlines, which every reader shows.


def test_characters_that_no_font_has_give_one_warning(tmp_path, monkeypatch):
    (damaged := tmp_path / "damaged.ttf").write_text("no font")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(damaged)])
    with pytest.warns(UserWarning, match=r"f\.png .*U\+732B.*fonts-noto-cjk") as caught:
        draw_word("猫と犬\ncats", tmp_path / "f.png")
    assert len(caught) == 1


def test_markdown_keeps_text_as_text():
    table = pd.DataFrame({"a|b": ["[x](http://y)\n$1$", None], "n": [12000, 3]})
    assert markdown_table(table).splitlines() == [
        r"| a\|b | n |",
        "| --- | ---: |",
        r"| \[x\](http:\//y) \$1\$ | 12,000 |",
        "|  | 3 |",
    ]
