"""A study of phrases in a model that is tuned to classify texts."""

import random

import numpy as np
import pandas as pd
import pytest
import zarr

import conceptgrid
from conceptgrid.cluster import Ward
from conceptgrid.store.arrays import SelectedRows, StoredArray
from tests.workflow.project import LEXICON, Project


def write_reviews(path):
    rng, rows = random.Random(0), ["text,mood"]
    for label, tag in [("good", "NOUN"), ("bad", "VERB")] * 100:
        rows.append(f"{' '.join(rng.choices(LEXICON[tag].split(), k=rng.randint(3, 7)))},{label}")
    path.write_text("\n".join(rows) + "\n")


def test_a_whole_study_of_phrases(tmp_path, monkeypatch):
    project = Project.create(tmp_path / "project")
    write_reviews(project.folder / "reviews.csv")
    project.configure(
        tasks={"mood": {"data": "reviews.csv", "labels": "mood"}},
        tuning={"learning_rate": 0.003, "epochs": 4},
        concepts={
            "tasks": ["mood"],
            "variants": "tuned",
            "phrases": {"min": 2, "longest": 3},
            "algorithms": ["kmeans", {"name": "some", "method": "ward", "words": 400}],
        },
        report={"paper": True},
    )
    project.run()

    tagger = project.table("taggers.tsv").iloc[0]
    assert (tagger["scored"], tagger["tags"]) == ("texts", 2)
    assert tagger["accuracy"] > 0.9
    scores = project.table("alignment.tsv").query("matching == 'token'").set_index("algorithm")
    assert set(scores["unit"]) == {"phrase"}
    assert (scores["coverage"] == 1).all() and (scores["shuffled_score"] == 0).all()

    # Ward on the means of the words' vectors, worked out here, gives the stored concepts.
    cell = scores.loc["some"]
    members = pd.read_parquet(project.folder / cell["clustering"])
    store = zarr.open(project.folder / cell["store"], mode="r")[:]
    spans = zip(members["row"], members["length"], strict=True)
    means = np.array([store[row : row + length].mean(axis=0) for row, length in spans])
    np.testing.assert_array_equal(members["concept"], Ward(6, scale="standard").fit(means).labels_)
    monkeypatch.setattr(SelectedRows, "_BLOCK", 7)  # So that phrases cross the blocks' edges.
    array = StoredArray(project.folder / cell["store"], "activations")
    streamed = SelectedRows(array, members["row"].to_numpy(), members["length"].to_numpy())
    np.testing.assert_allclose(streamed[:], means, atol=1e-6)

    counts = project.table("phrases.tsv").set_index(["algorithm", "length"])["occurrences"]
    assert counts["some"].to_dict() == members["length"].value_counts().to_dict()
    assert (counts["kmeans"] > counts["some"]).all()

    corpus = pd.read_parquet(project.folder / cell["corpus"])
    labels = members["sentence"].map(corpus.groupby("sentence")["tag"].first())
    polarity = project.table("polarity.tsv").query("algorithm == 'some'")
    expected = labels.groupby(members["concept"]).value_counts(normalize=True).to_dict()
    assert polarity.set_index(["concept", "label"])["share"].to_dict() == pytest.approx(expected)

    paper = project.folder / "results" / "report" / "paper"
    assert all((paper / f"figure-{n}.{kind}").exists() for n in (6, 7) for kind in ("png", "pdf"))
    assert project.table("stability.tsv")["words"].item() == len(members)
    project.command("export", "out", "--algorithm", "some")
    exported = pd.read_parquet(project.folder / "out" / "words.parquet")
    keys = ["word", "length", "concept", "sentence", "position"]
    assert exported[keys].values.tolist() == members[keys].values.tolist()
    np.testing.assert_allclose(np.load(project.folder / "out" / "points.npy"), means, atol=1e-6)
    assert all(" " not in entry for entry in np.load(project.folder / "out" / "vocab.npy"))

    own = exported[exported["sentence"] == exported.query("length > 1")["sentence"].iloc[0]]
    told = conceptgrid.load(project.folder).explain(
        own["text"].iloc[0], tokenized=True, algorithm="some"
    )
    phrases = [[p["phrase"], p["layers"][0]["concept"]] for p in told["sentences"][0]["phrases"]]
    assert phrases == own.query("length > 1")[["word", "concept"]].values.tolist()
    assert "Nothing to be done" in project.run()


@pytest.mark.parametrize("align_with", [[], ["mood"]])
def test_words_alone_get_their_texts_labels(project, monkeypatch, align_with):
    monkeypatch.chdir(project.folder)
    write_reviews(project.folder / "reviews.csv")
    task = {"data": "reviews.csv", "labels": "mood", "align_with": align_with}
    project.configure(tasks={"pos": task}, concepts={"variants": "base"})
    plan = project.plan()
    assert [(cell.columns["labels"], cell.columns["unit"]) for cell in plan.concepts.cells] == [
        ("mood", "word")
    ]
    assert any(report.RULE == "polarity_table" for report in plan.reports)
