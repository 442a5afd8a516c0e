"""`conceptgrid.load`, a clustering of one's own, and layers by relative depth."""

import shutil
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pytest
import torch

import conceptgrid
from conceptgrid.errors import InputError
from conceptgrid.store.atomic import atomic
from tests import planning
from tests.tiny_models import save_tiny_model
from tests.workflow.project import CONFIG, Project

MODELS = {"short": "bert", "deep": "deep"}
CONCEPTS = {"layers": ["0%", "50%"], "clusters": 6, "thetas": 0.4}
STUDY = {"study": "two", "models": MODELS, "tasks": CONFIG["tasks"], "concepts": CONCEPTS}


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    root = tmp_path_factory.mktemp("notebook")
    with chdir(Project.create(root / "before").folder), planning.brief_linear_probes():
        save_tiny_model("bert", root / "before/deep", depth=8)
        planning.run(STUDY, ["models"])
    (root / "before/notebooks").mkdir()
    return shutil.move(root / "before", root / "after")


@pytest.mark.parametrize("inside", ["", "notebooks", "results", "results/two"])
def test_a_moved_study_loads_from_anywhere_inside(moved, inside, monkeypatch):
    monkeypatch.chdir(moved / inside)
    found = conceptgrid.load().clustering(model="deep", layer=4)
    monkeypatch.chdir(moved.parent)
    assert len(found.vectors) == len(found.words) == found.concepts["size"].sum()
    assert found.assign([["the", "cat"]])["word"].tolist() == ["the", "cat"]


def test_a_half_written_table_is_not_offered(moved):
    before = repr(conceptgrid.load(moved))
    with atomic(table := moved / "results/two/tables/alignment.tsv") as scratch:
        shutil.copy(table, scratch)
        assert repr(conceptgrid.load(moved)) == before


def test_no_torch_until_a_model_is_needed(moved):
    code = "import conceptgrid, sys; f = conceptgrid.load().clustering(model='deep', layer=4);"
    code += "f.vectors, f.concepts, f.relabelled(f.words.concept).scores; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=moved, text=True).split()
    assert "zarr" in loaded and "torch" not in loaded


def test_the_studys_own_labels_get_the_studys_scores_and_names(moved):
    study, cell = (
        conceptgrid.load(moved),
        "model == 'deep' and layer == 4 and algorithm == 'kmeans'",
    )
    found = study.clustering(model="deep", layer=4)
    mine = found.relabelled(found.words["concept"], scale="standard")
    expected = dict(study.table("alignment").query(cell).iloc[0])
    expected |= dict(study.table("scoreboard").query(cell).iloc[0])
    for key in ("alignment", "coverage", "accuracy", "tag_f1", "fvu"):
        assert mine.scores[key] == pytest.approx(expected[key], abs=1e-5)
    assert mine.concepts["name"].tolist() == found.concepts["name"].tolist()
    assert sum(len(each.get_offsets()) for each in found.plot().collections) == 6


def test_estimators_take_tensors_and_any_labels_will_do(moved):
    found = conceptgrid.load(moved).clustering(model="short", layer=2)
    vectors = torch.tensor(found.vectors, requires_grad=True).bfloat16()
    labels = conceptgrid.cluster.Ward(4).fit_predict(vectors) - 1  # As noise is in HDBSCAN.
    assert found.relabelled(torch.tensor(labels)).concepts["concept"].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="a whole number for each"):
        found.relabelled(np.zeros(3, int))


def test_models_of_two_depths_share_a_figure(moved):
    table = conceptgrid.load(moved).table("alignment")
    assert table.groupby("model")["layer"].agg(set).to_dict() == {"short": {0, 2}, "deep": {0, 4}}
    assert (moved / "results/two/figures/models.png").exists()


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ({"short": "all", "deep": ["100%", 1]}, [0, 1, 2, 3, 1, 8]),
        ("12.5 %", [0, 1]),
        ({"short": 1}, "no entry for 'deep'"),
        ({"short": 1, "deap": 1}, "Did you mean 'deep'"),
        ("150%", "a share such as 50%"),
        ([0.5], "a share such as 50%"),
    ],
)
def test_layers_by_model_and_by_share(moved, monkeypatch, layers, expected):
    monkeypatch.chdir(moved)
    config = STUDY | {"concepts": CONCEPTS | {"layers": layers}}
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            planning.plan(config, real=False)
    else:
        cells = planning.plan(config, real=False).concepts.cells
        assert [cell.columns["layer"] for cell in cells] == expected
