"""What a release stored, made with that release's own code, under today's."""

import compileall
import io
import json
import os
import subprocess
import tarfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from typer.testing import CliRunner

from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.cli import app
from conceptgrid.concepts.stored.clusterings import read_clustering, read_dendrogram
from conceptgrid.corpus.stored import read_words
from conceptgrid.engine import warm
from conceptgrid.models.source import ModelSource
from conceptgrid.probes.stored import read_probe
from conceptgrid.store.arrays import StoredArray
from conceptgrid.tuning.tagger import Tagger
from tests import planning
from tests.workflow import every_kind
from tests.workflow.project import server

STORED = ("corpora", "models", "activations", "features", "clusterings", "dendrograms", "profiles")
RELEASES = ["909cf1e501929fc6a255dea7158b65c5fc136a73"]
# For each, the tables whose values have been corrected since.
CORRECTED = {"reliance"}
ADDED = {"warnings", "scoreboard", "overlap"}
NEW_COLUMNS = {"concept_names": ["held_out_words", "held_out_precision", "name_f1"]}
# The test split's words and vectors, and what is scored on them.
NEW_JOBS = Counter(corpus=1, extract=2, score=2, baselines=4, loss=1)


def check_out(commit, folder):
    done = subprocess.run(
        ["git", "archive", commit], cwd=Path(__file__).parents[2], capture_output=True
    )
    if done.returncode and not os.environ.get("CI"):
        pytest.skip("needs a clone with its history")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    compileall.compile_dir(folder / "workflow", quiet=1)
    return folder / "workflow"


def command(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def assert_as_before(folder, before):
    found = every_kind.tables(folder)
    found = {name: table.drop(columns="site", errors="ignore") for name, table in found.items()}
    for name in CORRECTED:
        assert list(found[name])[: before[name].shape[1]] == list(before[name])
    found |= {name: found[name].drop(columns=new) for name, new in NEW_COLUMNS.items()}
    kept = set(before) - CORRECTED
    assert set(found) - kept == CORRECTED | ADDED
    every_kind.assert_same({n: found[n] for n in kept}, {n: before[n] for n in kept})


@pytest.mark.parametrize("commit", RELEASES)
def test_a_releases_study_opens_whole_and_nothing_is_computed_again(commit, tmp_path, monkeypatch):
    project = every_kind.create(tmp_path / "study")
    fresh, results = project.copy(tmp_path / "fresh"), project.folder / "results"
    sentence = ["the cat sat", "--json"]
    with monkeypatch.context() as release:
        release.setenv(warm._VARIABLE, server())
        release.setenv("RELEASE", str(check_out(commit, tmp_path / "release")))
        release.setenv("PYTHONPATH", str(Path(__file__).with_name("released")))
        project.run()
        assert list(results.glob("benchmarks/extract/*.tsv")), "today's code ran, not the release's"
        project.command("export", "out", "--algorithm=kmeans")
        imported = project.command(
            "import", "out/points.npy", "--vocab=out/vocab.npy", "--corpus=out/corpus.word"
        )
        predicted = json.loads(
            project.command("predict", "results/probes/best/tiny-cat", *sentence)
        )
    before, costs = every_kind.tables(results), project.table("costs.tsv")

    # It opens as it is.
    monkeypatch.chdir(project.folder)
    opened = {
        "corpora/*": read_words,
        "activations/**/*.zarr": lambda path: StoredArray(path, "activations")[:],
        "features/**/*.zarr": lambda path: StoredArray(path, "features")[:],
        "features/texts/*": lambda path: read_examples(path).pieces,
        "clusterings/*/*": read_clustering,
        "dendrograms/*": read_dendrogram,
        "probes/fitted/*": lambda path: read_probe(path).scorer(),
        "models/*/tuning.json": lambda path: Tagger.saved(ModelSource(str(path.parent))),
    }
    for pattern, read in opened.items():
        assert [read(path) for path in results.glob(pattern)], pattern
    again = json.loads(command("predict", "results/probes/best/tiny-cat", *sentence))
    assert again["scores"] == pytest.approx(predicted["scores"], abs=1e-5)
    assert json.loads(command("explain", *sentence))["sentences"][0]["words"][1]["layers"]

    # A rerun makes only the reports, what was corrected, and what is new.
    stored = {path: time for path, time in project.files().items() if path.parts[1] in STORED}
    ran = project.ran()
    corrected = Counter({rule: ran[rule] for rule in CORRECTED})
    assert ran == NEW_JOBS + Counter(each.RULE for each in project.plan().reports) + corrected
    assert stored.items() <= project.files().items()
    assert_as_before(results, before)
    pd.testing.assert_frame_equal(project.table("costs.tsv").merge(costs), costs)
    # Only files of the old explorer's own have no successor.
    aside = results / "report" / "outdated" / "explorer"
    assert list(results.rglob("outdated/*")) == [aside]
    assert {path.name for path in aside.iterdir()} == {"explorer.css", "explorer.js", "tables"}

    # So do its imports and its files of names.
    key = before["concept_names"]["key"][0]
    names = {"format": "names", "format_version": 1, "names": {key: {"name": "mine"}}}
    Path("names.json").write_text(json.dumps(names))
    planning.run(every_kind.CONFIG | {"report": {"names": "names.json", "explorer": False}})
    assert project.table("concept_names.tsv")["name"][0] == "mine"
    back = yaml.safe_load(imported.partition("config:")[2]) | {"study": "back"}
    planning.run(back | {"concepts": {"clusters": 6}})
    assert project.table("alignment.tsv", "back")["score"][0] == before["alignment"]["score"][0]

    # From nothing, today's code gives the same tables.
    monkeypatch.chdir(fresh.folder)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # As the release's jobs had.
    try:
        planning.run(every_kind.CONFIG, figures=True)
    finally:
        torch.set_num_threads(threads)
    assert_as_before("results", before)
