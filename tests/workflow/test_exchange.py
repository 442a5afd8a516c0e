import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.decomposition import PCA

from conceptgrid.cli.align import align
from conceptgrid.cli.export import export
from conceptgrid.errors import InputError

SCORES = ["matching", "words", "alignment", "coverage", "score", "shuffled_score", "aligned"]


def test_export_then_import_gives_the_same_scores(finished):
    before = finished.table("alignment.tsv").query("variant == 'tuned'").reset_index()
    finished.command("export", "out", "--variant", "tuned")
    printed = finished.command(
        *["import", "out/points.npy", "--vocab", "out/vocab.npy", "--corpus", "out/corpus.word"],
        *["--layers", "3"],
    )
    config = yaml.safe_load(printed.partition("config:")[2])
    config |= {"study": "back", "concepts": {"clusters": 6}, "report": {"paper": False}}
    (finished.folder / "config.yaml").write_text(yaml.safe_dump(config))
    (finished.folder / "bert").rename(finished.folder / "gone")
    finished.run()
    after = finished.table("alignment.tsv", "back")
    assert (after["score"] > 0).all()
    pd.testing.assert_frame_equal(after[SCORES], before[SCORES])


def test_exported_files_agree_with_the_tables(finished, monkeypatch, capsys):
    monkeypatch.chdir(finished.folder)
    with pytest.raises(InputError, match=r"2 clusterings match.*--variant \(base, tuned\)"):
        export(Path("out"))
    with pytest.raises(InputError, match="No clustering has --layer 9"):
        export(Path("out"), layer=9)
    export(out := Path("out"), variant="tuned")
    with pytest.raises(InputError, match="in use"):
        export(out, variant="base")

    capsys.readouterr()
    align(out / "corpus.word", out / "corpus.label", out / "clusters.txt", as_json=True)
    scores = json.loads(capsys.readouterr().out)
    for row in finished.table("alignment.tsv").query("variant == 'tuned'").itertuples():
        assert scores[row.matching]["score"] == pytest.approx(row.score)

    table, points = pd.read_parquet(out / "words.parquet"), np.load(out / "points.npy")
    assert points.dtype == np.float64
    assert table["word"].tolist() == [entry.split("|||")[0] for entry in np.load(out / "vocab.npy")]
    assert all(row.text.split()[row.position] == row.word for row in table.itertuples())
    expected = PCA(2).fit_transform(points)
    np.testing.assert_allclose(abs(table[["x", "y"]]), abs(expected), atol=1e-3)
