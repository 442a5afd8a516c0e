"""A small study that stores something of every kind."""

from pathlib import Path

import pandas as pd
import yaml

from tests.probes.texts import cat_sentences
from tests.tiny_models import save_tiny_model
from tests.workflow.project import Project, conllu, tagged_sentences

WINDOW = {"kind": "rollout", "window": 5, "passes": 2, "texts": 60, "transfer": False}
CONFIG = {
    "models": {"tiny": "gpt2"},
    "tasks": {
        "pos": {"data": "corpus.conllu", "labels": "upos"},
        "cat": {"data": "texts.txt", "contains": ["cat"]},
    },
    "tuning": {"epochs": 1, "learning_rate": 0.01, "batch_pieces": 64},
    "concepts": {
        "layers": [2],
        "algorithms": ["kmeans", {"name": "ward", "variants": ["tuned"], "words": 400}],
        "clusters": [6],
    },
    "probes": {
        "layers": [2],
        "features": [
            "mean",
            WINDOW | {"classifiers": [{"name": "forest", "trees": 3}], "figures": ["importance"]},
        ],
        "classifiers": ["logistic"],
        "baselines": ["encoder"],
        "encoder": {"vectors": "vectors.parquet"},
        "sentences": {"cat": ["the cat sat"]},
    },
}


def create(folder, config=CONFIG, sentences=150):
    save_tiny_model("gpt2", folder / "gpt2")
    (folder / "corpus.conllu").write_text(conllu(tagged_sentences(sentences)))
    (folder / "texts.txt").write_text("\n".join(cat_sentences(120)) + "\n")
    embed(folder)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return Project(folder)


def embed(folder):
    texts = (folder / "texts.txt").read_text().splitlines()
    # A window's baseline reads a text's start.
    seen = sorted({t[:n].strip() for t in [*texts, "the cat sat"] for n in range(len(t) + 1)})
    vectors = [[float("cat" in text), len(text)] for text in seen]
    pd.DataFrame({"text": seen, "vector": vectors}).to_parquet(folder / "vectors.parquet")


def tables(folder):
    """Every table of a study's folder, but those that hold times."""
    whole = "[!.]*.parquet"  # A killed job leaves its hidden scratch file.
    paths = [*Path(folder, "tables").glob(whole), *Path(folder, "report/paper").glob(whole)]
    return {p.stem: pd.read_parquet(p) for p in paths if p.stem not in ("costs", "table-4")}


def assert_same(found, expected):
    assert set(found) == set(expected)
    for name in expected:
        pd.testing.assert_frame_equal(found[name], expected[name], obj=name)
