"""What docs/architecture.md promises of the library's shape. Its imports are checked by lint."""

import re
import sys
from collections import Counter
from pathlib import Path

import pandas as pd

import conceptgrid
from conceptgrid.cluster.methods import METHODS, Method
from conceptgrid.probes.classifiers import config as classifiers
from tests import planning
from tests.manual.pages import ROOT, blocks
from tests.workflow import every_kind


def test_one_name_has_one_meaning():
    sources = (path.read_text() for path in Path(conceptgrid.__file__).parent.rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"^class (\w+)", text, re.M))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_pages_algorithm_classifier_and_table_each_take_a_module_and_a_line(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(every_kind.create(tmp_path).folder)
    for code in blocks(ROOT / "docs" / "architecture.md", "python"):
        path = re.match(r"# (\S+)\.py", code)[1]
        module = type(sys)(f"conceptgrid.{path.replace('/', '.')}")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(code, vars(module))
    monkeypatch.setitem(METHODS, "birch", Method("Birch", seeded=False))
    monkeypatch.setitem(classifiers.METHODS, "medians", ("medians", {}))
    probes = {"layers": 0, "features": "mean", "classifiers": "medians", "baselines": []}
    concepts = {"layers": 0, "algorithms": "birch", "clusters": 4}
    planned = planning.run(every_kind.CONFIG | {"concepts": concepts, "probes": probes})
    module.SizeTable("", planned.concepts.cells).run()
    sizes, scores = (pd.read_parquet(f"results/tables/{n}.parquet") for n in ("sizes", "probes"))
    largest = pd.read_parquet("results/tables/concepts.parquet")["size"].max()
    assert sizes[["algorithm", "largest"]].values.tolist() == [["birch", largest]]
    assert scores.query("classifier == 'medians' and split == 'train'")["accuracy"].item() > 0.6
