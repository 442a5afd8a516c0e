"""A config's probes from texts to tables."""

import contextlib
import copy
import shutil
import sys
from collections import Counter
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import zarr
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix

from conceptgrid.activations import piece_states
from conceptgrid.activations.reader import load_reader
from conceptgrid.activations.recipe import Recipe
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.errors import InputError
from conceptgrid.probes.tables import summary
from conceptgrid.store.tables import read_table
from tests.planning import plan, run, run_for, to_do
from tests.probes.features import read_features
from tests.probes.texts import cat_sentences

FIGURES = ["svm", "importance", "map", {"kind": "batches", "files": 3, "epochs": 2, "trees": 5}]
CONFIG = {
    "models": {"tiny": "gpt2"},
    "tasks": {
        "cat": {"data": "cats.txt", "contains": "cat"},
        "other": {"data": "other.txt", "contains": "cat", "split": "test"},
    },
    "probes": {
        "layers": [0, 3],
        "classifiers": ["logistic", {"method": "attention", "learning_rate": 0.01, "epochs": 8}],
        "features": [
            "mean",
            {"kind": "pieces", "layers": 0},
            {
                "kind": "rollout",
                "window": 6,
                "passes": 2,
                "texts": 200,
                "classifiers": {"method": "paper-forest", "trees": 20},
                "figures": FIGURES,
                "transfer": False,
            },
        ],
        "encoder": "bert",
        "transfer": {"cat": "other"},
        "sentences": {"cat": ["the cat sat", "=the dog sat"]},
    },
}


@pytest.fixture(scope="module")
def original(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("probes")
    for name in ("gpt2", "bert"):
        shutil.copytree(tiny_model(name), folder / name)
    (folder / "cats.txt").write_text("\n".join(cat_sentences()))
    (folder / "other.txt").write_text("\n".join(cat_sentences(60, seed=1) + cat_sentences(20)))
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        # UMAP compiles for half a minute, so a plain projection stands in for it.
        umap = SimpleNamespace(UMAP=lambda **_: PCA(2), __spec__=find_spec("umap"))
        patch.setitem(sys.modules, "umap", umap)
        patch.setattr(piece_states, "PIECES_IN_A_PART", 1000)
        return folder, run(CONFIG, figures=True)


@pytest.fixture
def config(original, tmp_path, monkeypatch):
    """The config, to change, in a copy of the folder where it has run."""
    monkeypatch.chdir(shutil.copytree(original[0], tmp_path / "copy"))
    return copy.deepcopy(CONFIG)


def table(name):
    return read_table(Path(f"results/tables/{name}.tsv"))


def test_every_feature_set_has_its_probes_and_baselines(config, original):
    assert all(path.exists() for report in original[1].reports for path in report.outputs)
    rows = pd.read_csv("results/tables/probes.tsv", sep="\t")
    assert (
        " ".join(rows.columns[:9]) == "model task features layer classifier split accuracy f1 auroc"
    )
    assert set(rows["split"]) == {"train", "validation", "test"}
    assert rows["layer"].isna().equals(rows["baseline"].notna())
    assert (rows["accuracy_low"] <= rows["accuracy"]).all()
    assert (rows["accuracy"] <= rows["accuracy_high"]).all()
    test = rows[rows["split"] == "test"]
    for _, own in test[test["layer"].isna()].groupby("features"):
        assert list(own["classifier"]) == ["majority", "tfidf", "encoder", "shuffled"]
    accuracy = test.groupby("classifier")["accuracy"]
    assert accuracy.max()[["attention", "tfidf"]].min() > 0.9
    # As a text's first word, "cat" is another and rarer token, which a mean of 32 values blurs.
    assert accuracy.max()["logistic"] == pytest.approx(0.8, abs=0.03)
    assert accuracy.mean()["shuffled"] == pytest.approx(0.5, abs=0.15)
    assert set(test["positive"]) == {"cat"}
    attention = test[test["classifier"] == "attention"].iloc[0]
    assert "majority" in attention["beats"] and "tfidf" in attention["ties"]
    assert len(summary(table("probes"))[1]) == 15


def test_the_best_probe_is_chosen_on_validation(config):
    rows = table("probes").query("split == 'validation' and baseline.isna()")
    (best,) = rows[rows["best"]].itertuples()
    assert best.accuracy == rows["accuracy"].max()
    saved = Path("results/probes/best/tiny-cat/weights.safetensors")
    assert saved.read_bytes() == Path(best.probe, saved.name).read_bytes()


def test_a_stores_rows_are_the_states_of_its_pieces(config, tiny):
    row = table("probes").query("features == 'mean' and layer == 3").iloc[0]
    examples = read_examples(Path(row["examples"]))
    reader = load_reader(replace(tiny("gpt2"), start_token=True))
    expected = read_features(reader, examples.column("text"), Recipe("pieces", (3,)))
    assert len(examples.pieces) > 2000
    np.testing.assert_allclose(zarr.open(row["store"])[:], np.concatenate(expected), atol=1e-4)


def test_a_window_keeps_labels_and_splits_and_counts_unseen_keywords(config):
    folders = table("probes").groupby("features")["examples"].first()
    whole, window = (read_examples(Path(folders[n])).texts.to_pandas() for n in ("mean", "rollout"))
    assert len(window.merge(whole, on=["text", "label", "split"])) == len(window) == 200
    assert (window["seen"].str.contains(r"\bcat\b") == (window["label"] == "cat")).all()
    counts = table("probe_texts").query("features == 'rollout'").set_index("what")["texts"]
    outside = counts["texts whose keywords all lie outside the part that is read"]
    assert outside + counts["texts beyond the feature set's `texts`"] + 200 == len(whole)
    assert outside > 20


def test_other_texts_are_scored_unless_the_probe_learned_from_them(config):
    row = table("probe_transfer").query("classifier == 'attention'").iloc[0]
    assert row["texts"] + row["overlap"] == 80
    assert 10 < row["overlap"] <= 20
    assert row["accuracy"] > 0.9
    assert row["false_positive_rate"] < 0.2 < 0.8 < row["recall"]
    sentences = table("probe_sentences").query("classifier == 'attention'")
    assert list(sentences["predicted"]) == ["cat", "no cat"]
    assert "\t'=the dog sat" in Path("results/tables/probe_sentences.tsv").read_text()


def test_near_copies_of_training_texts_are_not_scored_as_transfer(config):
    config["probes"] |= {"features": "mean", "classifiers": "means", "layers": 0, "baselines": []}
    before = table("probe_transfer").iloc[0]
    shouted = [f"{text.upper()}!" for text in cat_sentences(20)]
    Path("other.txt").write_text("\n".join(cat_sentences(60, seed=1) + shouted))
    run_for(config, "probe_transfer")
    assert table("probe_transfer")["overlap"].item() == before["overlap"]
    config["tasks"]["other"]["near_copies"] = "ignore"
    run_for(config, "probe_transfer")
    assert table("probe_transfer")["overlap"].item() == 1  # One is an exact repeat.


def test_confusion_counts_agree_with_accuracy(config):
    place = "features == 'mean' and classifier == 'logistic' and layer == 3 and split == 'test'"
    cells = table("probe_confusion").query(place)
    right = cells.query("label == predicted")["texts"].sum() / cells["texts"].sum()
    assert right == pytest.approx(table("probes").query(place)["accuracy"].item(), abs=1e-6)
    folder = Path(table("probes").query(place)["probe"].item())
    given = pd.read_parquet(folder / "predictions.parquet").query("split == 'test'")
    counts = confusion_matrix(given["label"], given["predicted"], labels=["no cat", "cat"])
    assert cells["texts"].tolist() == counts[(counts > 0) | np.eye(2, dtype=bool)].tolist()


def test_the_figures_tables_locate_the_forests_features(config):
    used = table("probe-importance-tiny-cat-rollout")
    assert used["importance"].sum() == pytest.approx(1)
    assert set(used["layer"]) == {0, 3}
    assert used.groupby("layer")["position"].max().to_dict() == {0: 5, 3: 4}
    steps = table("probe-batches-tiny-cat-rollout")["classifier"].value_counts()
    assert steps.to_dict() == {"tree": 6, "forest": 6, "network": 6}


def kinds_to_do(config):
    return Counter(type(job).__name__ for job in to_do(plan(config)))


def test_only_what_changed_is_left_to_do(config):
    assert not to_do(plan(config))
    config["tasks"]["cat"]["data"] = shutil.move("cats.txt", "moved.txt")
    assert not to_do(plan(config))
    probes = config["probes"]
    assert kinds_to_do(config | {"seeds": [0, 1]}).keys() == {"FitProbe", "ScoreTexts"}
    positive = probes | {"positive": {"cat": "no cat"}}
    assert kinds_to_do(config | {"probes": positive}).keys() == {
        "FitProbe",
        "ScoreTexts",
        "AnalyseProbe",
    }
    more = probes | {"classifiers": [*probes["classifiers"], "tree"]}
    assert kinds_to_do(config | {"probes": more}) == {"FitProbe": 2, "ScoreTexts": 2}
    probes["layers"] = [0, 1, 2, 3]
    assert kinds_to_do(config) == {"PieceStates": 3, "FitProbe": 2, "ScoreTexts": 2}
    assert {job.layers for job in to_do(plan(config)) if hasattr(job, "layers")} == {(1, 2)}
    Path("moved.txt").write_text("\n".join(cat_sentences(401)))
    assert kinds_to_do(config)["PrepareTexts"] == 2


def test_counts_follow_the_file_while_its_texts_stay_the_same(config):
    Path("cats.txt").write_text("\n".join(cat_sentences() + cat_sentences()[:7]))
    assert not to_do(plan(config))
    run_for(config, "probe_texts")
    assert set(table("probe_texts").query("what == 'repeated texts'")["texts"]) == {7}


def test_classes_count_in_the_costs_and_too_many_are_refused_before_any_job(config):
    def memory(texts, classes):
        rows = (f"the cat {number},c{number % classes}\n" for number in range(texts))
        Path("many.csv").write_text("text,label\n" + "".join(rows))
        config.update(tasks={"many": {"data": "many.csv"}}, probes={"encoder": "bert"})
        return np.array([cell.fit.cost.memory for cell in plan(config).probes.cells])

    assert (memory(6000, 1000) - memory(6000, 2) > 8 * 6000 * 1000).all()
    with pytest.raises(InputError, match=r"60,000 texts in 10,000 classes.*`label_map`"):
        memory(60_000, 10_000)


def test_the_defaults_are_two_probes_on_three_layers(config):
    cells = plan(config | {"probes": {"encoder": "bert"}}).probes.cells
    found = [
        (c.columns["classifier"], c.columns["layer"]) for c in cells if not c.columns["baseline"]
    ]
    assert found == [(name, layer) for name in ("logistic", "attention") for layer in (0, 1, 3)]
    assert {cell.columns["task"] for cell in cells} == {"cat"}


def test_an_encoder_model_and_many_classes_without_a_validation_split(config):
    config["models"] = {"b/e rt": "bert"}
    config["tasks"] = {
        "which": {"data": "cats.txt", "one_of": ["cat", "dog", "the"], "split": "all"}
    }
    config["probes"] = {"layers": 0, "classifiers": "logistic", "baselines": []}
    run(config, figures=True)
    rows = table("probes").set_index("split")
    assert list(rows.index) == ["train", "validation"]
    assert rows.loc["validation", "accuracy"] > 0.85
    assert Path("results/probes/best/b-e-rt-which").is_dir()


def test_a_users_own_sentence_vectors(config):
    texts = cat_sentences()
    vectors = pd.DataFrame({"text": texts, "vector": [["cat" in t, len(t)] for t in texts]})
    vectors["vector"] = vectors["vector"].map(lambda row: list(map(float, row)))
    config["probes"] = {"layers": 0, "features": "mean", "encoder": {"vectors": "use.parquet"}}
    vectors[3:].to_parquet("use.parquet")
    with pytest.raises(InputError, match=r"no vector for 3 of .* column `seen`"):
        run_for(config, "probes")
    vectors.to_parquet("use.parquet")
    run_for(config, "probes")
    assert table("probes").query("classifier == 'encoder'")["accuracy"].min() == 1


def test_a_damaged_store_is_refused_by_name(config):
    store = Path(table("probes").query("features == 'mean' and layer == 0")["store"].iloc[0])
    (store / "c.1.0").unlink()
    config["probes"]["classifiers"].append("tree")
    with pytest.raises(InputError, match=f"rm -r {store.parent},"):
        run(config)


@pytest.mark.parametrize(
    ("probes", "message"),
    [
        ({"classifiers": "logistc"}, "Did you mean 'logistic'"),
        ({"classifiers": {"method": "tree", "epochs": 3}}, "tree has no 'epochs'"),
        ({"classifiers": ["tree", "tree"]}, "two classifiers are called 'tree'"),
        ({"features": "rolout"}, "Did you mean 'rollout'"),
        ({"features": {"kind": "mean", "window": 5}}, "mean features have no 'window'"),
        ({"features": {"kind": "mean", "classifiers": "attention"}}, "attention cannot read mean"),
        ({"features": "mean", "classifiers": ["tree", "cnn"]}, "no feature set is left for cnn"),
        ({"features": {"kind": "mean", "figures": "importance"}}, "needs a window"),
        ({"features": {"kind": "mean", "tasks": "cats"}}, "Did you mean 'cat'"),
        ({"layers": 9}, "has no layer 9"),
        ({"tasks": "other"}, "'other' has only a test split"),
        ({"positive": {"cat": "cats"}}, "has no label 'cats'"),
        ({"transfer": {"cat": "dog"}}, "has the label 'dog'"),
        ({"sentences": {"cat": "the cat sat"}}, "there is no file 'the cat sat'"),
        (
            {"tasks": "pair", "sentences": {"pair": ["a cat"]}},
            "a bare sentence lacks their context",
        ),
        ({"encoder": "./none"}, "To do without a sentence encoder"),
    ],
)
def test_mistakes_are_named_before_any_job(config, probes, message):
    config["tasks"]["dog"] = {"data": "other.txt", "contains": "dog", "split": "test"}
    Path("pairs.csv").write_text("a,b,label\n" + "".join(f"a {n},b,{n % 2}\n" for n in range(20)))
    config["tasks"]["pair"] = {"data": "pairs.csv", "text": ["a", "b"]}
    with pytest.raises(InputError, match=message):
        plan(config | {"probes": {"encoder": "bert"} | probes})
