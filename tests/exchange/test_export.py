"""Exports of tokens, of samples of long texts and of sparse codes; and imports of running text."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import sparse

from conceptgrid.cli.exchange import import_
from conceptgrid.cli.export import export
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.corpus.words.table import Words
from conceptgrid.exchange.conceptx import read_clusters
from tests.planning import classes_in_this_process, run, run_for

OUT = Path("out")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exported(model, texts, **concepts):
    """Cluster some texts and export them. Return the clustering and the viewer's table."""
    Path("data.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    config = {
        "models": {"m": str(model)},
        "tasks": {"t": {"data": "data.jsonl", "split": "all"}},
        "concepts": {"layers": [1], "clusters": [4], "held_out": False} | concepts,
    }
    with classes_in_this_process():
        planned = run_for(config, "alignment")
    export(OUT)
    (cell,) = planned.concepts.cells
    return read_clustering(cell.align.clustering.output), pd.read_parquet(OUT / "words.parquet")


def listed_concepts():
    """Read clusters.txt, which checks each entry against corpus.word."""
    lines = [line.split() for line in (OUT / "corpus.word").read_text("utf-8").splitlines()]
    sentence = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    position = np.concatenate([np.arange(len(line)) for line in lines])
    corpus = Words(sentence, position, [word for line in lines for word in line])
    rows, concepts = read_clusters(OUT / "clusters.txt", corpus)
    return concepts[np.argsort(rows)].tolist()


def test_tokens_with_several_units_are_exported_in_their_places(tiny_model, caplog):
    texts = ["🦊 the  cat\n\nsat", "the dog\tslept by the door"]
    sae = {"name": "sae", "clusters": [8], "active": 3, "epochs": 1}
    found, table = exported(tiny_model("gpt2"), texts, unit="token", algorithms=[sae])
    assert listed_concepts() == found.concepts.tolist() == table["concept"].tolist()
    assert "cat ↵ ↵ s at" in (OUT / "corpus.word").read_text("utf-8")
    assert [texts[x.passage][x.start : x.end] for x in table.itertuples()] == found.words.word
    assert set(table["text"]) == set(texts)
    codes = sparse.load_npz(OUT / "codes.npz")
    assert codes.nnz > len(table) and (codes != found.codes).nnz == 0
    assert "have several concepts" in caplog.text


def test_a_sample_of_a_long_text_points_into_what_is_exported(tiny_model):
    text = " ".join(f"{n % 7} the cat" for n in range(2500))
    # The tags of `pieces` exist only for the sample, so the exported corpus has gaps.
    Path("data.jsonl").write_text(json.dumps({"text": text}) + "\n")
    task = {"data": "data.jsonl", "split": "all", "align_with": ["pieces"]}
    section = {"layers": [1], "clusters": [4], "held_out": False, "words": 2300}
    models = {"m": str(tiny_model("bert"))}
    run_for({"models": models, "tasks": {"t": task}, "concepts": section}, "alignment")
    export(OUT)
    table = pd.read_parquet(OUT / "words.parquet")
    assert table["position"].max() >= len(table)
    assert listed_concepts() == table["concept"].tolist()
    assert table["text"].str.len().max() < 410
    assert all(x.text[x.start - x.offset : x.end - x.offset] == x.word for x in table.itertuples())


def test_rows_in_no_concept_are_in_no_cluster(tiny_model):
    dense = {"name": "dense", "method": "sklearn.cluster:DBSCAN", "settings": {"eps": 0.01}}
    texts = [f"the cat sat {n}" for n in "abcdefgh"]
    found, table = exported(tiny_model("gpt2"), texts, algorithms=[dense])
    assert (found.concepts < 0).sum() == 8
    assert listed_concepts() == found.concepts[found.concepts >= 0].tolist()
    assert len(np.load(OUT / "points.npy")) == len(table) == 32


SENTENCES = [f"The {a} {b} ." for a in ("cat", "dog", "fox") for b in ("sat", "slept")]
LABELLED = [f"{text},{'ab'[n % 2]}" for n, text in enumerate(SENTENCES)]


@pytest.mark.parametrize(
    ("name", "content", "corpus_format"),
    [
        ("plain.txt", "\n".join(SENTENCES), None),
        ("prose.txt", " ".join(SENTENCES[:3]) + "\n\n" + " ".join(SENTENCES[3:]), "prose"),
        ("labelled.csv", "\n".join(["text,label", *LABELLED]), None),
    ],
    ids=["plain", "prose", "labelled"],
)
def test_imported_vectors_of_any_corpus_are_clustered(name, content, corpus_format, capsys):
    Path(name).write_text(content + "\n")

    def feature(place, word):
        return {"token": word, "layers": [{"index": 0, "values": np.eye(4)[place].tolist()}]}

    records = (
        {"linex_index": n, "features": [feature(*each) for each in enumerate(text.split())]}
        for n, text in enumerate(SENTENCES)
    )
    Path("mine.json").write_text("\n".join(map(json.dumps, records)))
    import_(Path("mine.json"), Path(name), corpus_format=corpus_format)
    config = yaml.safe_load(capsys.readouterr().out.partition("config:")[2])
    run(config | {"concepts": {"clusters": 4}})
    export(OUT)
    table = pd.read_parquet(OUT / "words.parquet")
    assert table["text"].unique().tolist() == SENTENCES
    assert (table.groupby("concept")["position"].nunique() == 1).all()
