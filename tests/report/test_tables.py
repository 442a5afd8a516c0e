import csv

import pandas as pd

from conceptgrid.concepts.reports.alignment_figure import draw_alignment
from conceptgrid.store.tables import read_table, write_table
from conceptgrid.study.closing import print_results

WORDS = ["=1+1", "+1", "-x", "@a", " =b", "NA", "007", '"', "a\tb", "a\nb", "a\rb", "'"]


def test_no_cell_is_a_formula_and_the_copy_is_exact(tmp_path):
    path = tmp_path / "words.tsv"
    write_table(pd.DataFrame({"word": WORDS, "layer": -1, "purity": float("nan")}), path)
    assert read_table(path)["word"].tolist() == WORDS
    with path.open(newline="") as file:
        _, *rows = csv.reader(file, delimiter="\t")
    assert [row[0] for row in rows] == [f"'{word}" for word in WORDS[:5]] + WORDS[5:]
    assert {tuple(row[1:]) for row in rows} == {("-1", "")}


def test_names_are_not_markup_in_figures_or_the_terminal(tmp_path, capsys):
    names = {"model": r"$\bad$", "task": "[/b]", "labels": ":cat:", "algorithm": "_own"}
    cell = {
        "variant": "base",
        "unit": "word",
        "pooling": "mean",
        "site": "mlp",
        "clusters": 5,
        "seed": 0,
        "layer": 1,
    }
    scores = dict.fromkeys(["theta", "alignment", "coverage", "score", "shuffled_score"], 0.5)
    scores |= {"shuffled_alignment": 0.1, "shuffled_alignment_high": None}
    scores |= {"concepts": 5, "judged": 5, "clustering": "removed.parquet"}
    table = pd.DataFrame([names | cell | scores | {"matching": "token"}])
    draw_alignment(table, tmp_path / "figure.png")
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    write_table(table, path := tmp_path / "tables" / "alignment.tsv")
    print_results(tmp_path, [path])
    assert r"$\bad$  [/b]  _own" in capsys.readouterr().out


def test_a_column_name_is_no_formula_either(tmp_path):
    write_table(pd.DataFrame({"=1+1": [1]}), tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text() == "'=1+1\n1\n"
