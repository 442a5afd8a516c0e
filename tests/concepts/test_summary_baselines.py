"""The closing summary quotes the very baseline that a clustering was compared with."""

from pathlib import Path

import pandas as pd

from conceptgrid.store.tables import write_table
from conceptgrid.study.findings import verdicts

CELL = {"model": "m", "variant": "base", "task": "pos", "labels": "upos", "pooling": "mean"}
CELL |= {"site": "residual", "layer": 1, "words": 900, "scale": "standard", "split": "test"}
CELL |= {"held_out_words": 500, "best": False, "beats": None, "ties": None, "beaten_by": None}


def test_random_centres_are_those_of_the_same_k_and_seed(tmp_path: Path):
    chosen = {"algorithm": "kmeans", "clusters": 50, "seed": 0, "best": True, "ties": "random"}
    draws = {(100, 0): 0.65, (50, 1): 0.62, (50, 0): 0.59}
    rows = [chosen | {"accuracy": 0.6}, {"baseline": "word-identity", "accuracy": 0.5}]
    for (clusters, seed), accuracy in draws.items():
        draw = {"clusters": clusters, "seed": seed}
        rows.append({"baseline": "random", "accuracy": accuracy} | draw)
    table = pd.DataFrame([CELL | row for row in rows])
    path = tmp_path / "tables" / "scoreboard.tsv"
    write_table(table.astype({"clusters": "Int64", "seed": "Int64"}), path)
    (line,) = verdicts(tmp_path, [path])
    assert line.endswith("; random ties at 0.590; spelling alone 0.500")
