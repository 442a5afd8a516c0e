"""Changes in whole studies: what is planned, the table, the lines, the figure and the view."""

from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import conceptgrid
from conceptgrid.concepts.controls.job import ControlDictionary
from conceptgrid.concepts.dictionaries.jobs import FitDendrogram, FitFlat
from conceptgrid.concepts.index.shard_job import IndexShard, key_of
from conceptgrid.concepts.index.stored_shard import StoredShard
from conceptgrid.differences.changes.findings import of_changes
from conceptgrid.differences.changes.jobs import FindChanges
from conceptgrid.differences.changes.limits import CHANGED
from conceptgrid.differences.changes.reports import ChangeFigure
from conceptgrid.engine.job import Job
from conceptgrid.study.config import validate
from conceptgrid.study.plan import Plan
from tests import planning
from tests.differences import studies
from tests.explorer.conftest import browser, finished_once, tab  # noqa: F401
from tests.tiny_models import save_tiny_model

MODELS = {"first": "bert", "second": "gpt2"}


def config(models=MODELS, **concepts):
    own = studies.config("", **{"held_out": False} | concepts)
    return own | {"models": models, "contrasts": False}


CONFIG = config(unit="token", algorithms=["kmeans", "ward"]) | {"report": {"paper": False}}


def write_inputs(folder=Path()):
    save_tiny_model("bert", folder / "bert")
    save_tiny_model("gpt2", folder / "gpt2", depth=6)
    studies.write_records(folder / "texts.jsonl", studies.records())


@pytest.fixture(scope="session")
def compared(tmp_path_factory):
    return finished_once(tmp_path_factory, "changes", write_inputs, CONFIG)


def test_rows_go_both_ways_across_tokenizers_and_controls_are_no_cells(compared):
    study = conceptgrid.load(compared)
    table = study.table("changes")
    sides = table.groupby(["algorithm", "model", "other_model"])
    assert sides["concept"].nunique().tolist() == [24] * 4
    assert all(own["rank"].tolist() == list(range(1, 25)) for _, own in sides)
    changed = table[table["status"].isin(CHANGED)]
    assert len(changed) and (changed["seed_jaccard"] >= 0.5).all()
    assert (changed["difference"] >= 0.3 + changed["size"] ** -0.5 - 1e-6).all()
    assert (table["difference"] <= table["seed_jaccard"] - table["jaccard"] + 1e-5).all()
    assert (table.query("status == 'kept'")["jaccard"] >= 0.5).all()
    # Ward's control is another fit, which does not give every concept back.
    assert table.query("algorithm == 'ward'")["seed_jaccard"].min() < 0.9
    for name in ("alignment", "concepts", "concept_names", "overlap"):
        assert set(study.table(name)["seed"]) == {0}
    assert "control for changes: ward" in set(study.table("costs")["step"])
    methods = next(compared.glob("results/**/methods.md")).read_text()
    assert "another seed or a second fit to a random 80% of the rows" in methods


def test_the_closing_line_and_the_figure_also_say_that_nothing_differs(compared, tmp_path):
    table = conceptgrid.load(compared).table("changes")
    (line,) = map(str, of_changes(table))
    assert line.startswith("t: Of the 24 concepts of second, ") and "new against first" in line
    assert "chance" not in line
    (line,) = map(str, of_changes(table.assign(status="kept")))
    assert "no concept is new, split or merged" in line
    # Halves can be too small to count, where the whole that they came from is not.
    halved = table.assign(status=np.where(table["model"] == "first", "merged", "kept"))
    (line,) = map(str, of_changes(halved))
    assert "0 merged. Of the other's 24, 0 are lost and 24 split or merged" in line
    with chdir(compared):
        (report,) = planning.plan(CONFIG).jobs.of(ChangeFigure)
        names = report.read("concept_names")
        with patch.object(ChangeFigure, "outputs", [tmp_path / "0.png"]):
            report.write()
    from conceptgrid.differences.changes.figure import draw_changes

    for number, rows in enumerate((table.assign(status="kept"), table[:0]), 1):
        draw_changes(rows, names, tmp_path / f"{number}.png")
    sizes = [(tmp_path / f"{number}.png").stat().st_size for number in range(3)]
    assert sizes == sorted(sizes, reverse=True)


def test_the_view_shows_changed_concepts_and_hides_their_words_at_first(compared, tab):  # noqa: F811
    rows = conceptgrid.load(compared).table("changes").query("algorithm == 'kmeans'")
    rows = rows[(rows["model"] == "second") & rows["status"].isin(CHANGED)]
    tab.folder, tab.wants_words = compared / "results/report", False
    tab.open("changes", algorithm="kmeans")
    assert f"of second, {(rows['status'] == 'new').sum()} " in tab.texts(".lead")[0]
    assert tab.texts(".changes h2 .number") == [f"#{n}" for n in rows["concept"][:10]]
    assert set(tab.texts(".changes .sentence")) == {"•••"}
    tab.click(tab.page.locator("#offer"))
    assert len(tab.texts(".changes .card:first-child mark")) == 5
    assert all(text.startswith("In first: #") for text in tab.texts(".changes li .note"))
    tab.click(tab.page.locator(".changes h2 a").first)
    assert f"Against first, layer 1, it is {rows['status'].iloc[0]}." in tab.texts(".change")[0]
    tab.click(tab.page.locator(".change a").first)
    tab.click(tab.page.locator(".lead a"))
    assert tab.address[1]["model"] == "first"


def pairs(planned):
    return [
        tuple(f"{x.cell.columns.variant} {x.cell.columns.model} {x.cell.fit.layer}" for x in pair)
        for pair in planned.concepts.compared
    ]


def test_what_is_planned():
    write_inputs()
    models = {"a": {"name": "bert", "tuned": {"t": "gpt2"}}, "b": "gpt2", "c": "bert"}
    assert pairs(planning.plan(config(models, layers=["100%"]))) == [
        ("base b 6", "base a 3"),
        ("base c 3", "base a 3"),
    ]
    # Layer 2 of 3 is not held against layer 2 of 6, which has a partner of its own depth.
    assert pairs(planning.plan(config(layers=[1, 2]))) == [("base second 2", "base first 1")]
    variants = config({"a": models["a"]}, variants=["untrained", "tuned", "base"])
    assert pairs(planned := planning.plan(variants)) == [("tuned a 1", "base a 1")]
    assert len(planned.jobs.of(FitFlat)) == 3 + 2
    for other in (
        planning.plan(variants | {"changes": False}),
        planning.plan(config({"a": "bert"})),
    ):
        assert not other.jobs.of(FindChanges)
    assert not Plan(validate(config()), True, ["model=first"]).jobs.of(FindChanges)

    # A second seed of the config is the very fit that was the control.
    one, two = (planning.plan(config() | {"seeds": seeds}) for seeds in ([0], [0, 1]))
    for kind in (FitFlat, FindChanges):
        assert {x.name for x in one.jobs.of(kind)} == {x.name for x in two.jobs.of(kind)}
    assert not one.jobs.of(ControlDictionary)
    assert len(planning.plan(config(layers=0)).jobs.of(ControlDictionary)) == 2
    wards = planning.plan(config(algorithms="ward", clusters=[8, 16]))
    assert len(wards.jobs.of(FitDendrogram)) == 4
    assert all(job.cost.memory > 0 and job.stored > 0 for job in wards.jobs.of(Job))
    assert not planning.plan(config(algorithms="ward", words=30, index=True)).jobs.of(FindChanges)


def test_too_little_text_says_how_much_is_needed():
    write_inputs()
    planned = planning.run(config(words=100, clusters=12, phrases=True))
    assert len(planned.jobs.of(FitFlat)) == 2  # No control is fitted in vain.
    assert "12 concepts need 120" in " ".join(conceptgrid.load().table("warnings")["warning"])

    # Only the job can tell how many tokens two models have in common.
    planning.run(config(words=122, clusters=12, unit="token") | {"report": {"paper": False}})
    assert len(conceptgrid.load().table("changes")) == 0
    assert "tokens, and 12 concepts need 120" in conceptgrid.load().table("warnings")["warning"][0]


def test_a_users_method_gets_a_control_on_a_part_of_the_rows():
    write_inputs()
    own = {"name": "own", "method": "sklearn.cluster:AgglomerativeClustering"}
    twins = config({"a": "bert", "b": "bert"}, algorithms=[own], words=800)
    with planning.classes_in_this_process():
        planned = planning.run_for(twins, "changes")
    table = conceptgrid.load().table("changes")
    assert set(table["status"]) == {"kept"} and table["seed_jaccard"].min() < 1
    assert planned.concepts.compared[0][0].control.fit.selection.words == 640


@pytest.mark.parametrize("index", [False, True])
def test_a_control_that_finds_only_noise_does_not_stop_the_study(index):
    write_inputs()
    settings = {"eps": 1000, "min_samples": 300}
    own = {"name": "own", "method": "sklearn.cluster:DBSCAN", "settings": settings}
    with planning.classes_in_this_process():
        planning.run(config(algorithms=[own], words=300, index=index))
    study = conceptgrid.load()
    assert study.table("changes")[["status", "seed_jaccard"]].values.tolist() == [["kept", 0]] * 2
    assert "has found no concept" in " ".join(study.table("warnings")["warning"])


def test_an_index_encodes_the_controls_in_its_one_pass_and_counts_all_its_rows():
    write_inputs()
    sae = {"name": "sae", "active": 3, "epochs": 5}
    planned = planning.run_for(config(index=True, words=600, algorithms=["kmeans", sae]), "changes")
    table, cells = conceptgrid.load().table("changes"), planned.concepts.cells
    assert len(planned.jobs.of(IndexShard)) == 2 * len(cells[0].shards) > 2
    for own, other in planned.concepts.compared:

        def scaled(side, profile):
            shards = (StoredShard(each.output) for each in side.cell.shards)
            codes = np.hstack([each.by_unit(key_of(profile)).toarray() for each in shards])
            return codes * (codes.sum(axis=1) / (codes**2).sum(axis=1).clip(1e-9))[:, None]

        a, rows = scaled(own, own.cell.profile), table.merge(pd.DataFrame([own.cell.columns]))
        sides = {"jaccard": (other, other.cell.profile), "seed_jaccard": (own, own.control)}
        for column, b in ((column, scaled(*side)) for column, side in sides.items()):
            best = (a @ b.T / (a.sum(axis=1)[:, None] + b.sum(axis=1) - a @ b.T + 1e-9)).max(axis=1)
            assert rows[column].to_numpy() == pytest.approx(best[rows["concept"]], abs=1e-4)
        assert rows["size"].sum() > 2000
