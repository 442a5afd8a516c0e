"""What a release stored, made with that release's own code, under today's."""

import compileall
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml

import conceptgrid
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.concepts.dictionaries.stored import read_clustering, read_dendrogram
from conceptgrid.concepts.dictionaries.stored_dictionary import read_dictionary
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.engine.execution import warm
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.probes.stored import read_probe
from conceptgrid.store.arrays import StoredArray
from conceptgrid.study.disk import uses
from conceptgrid.tuning.tagger import Tagger
from tests import planning
from tests.workflow import every_kind, forked, released
from tests.workflow.project import command

STORED = (
    "corpora models activations features clusterings dendrograms autoencoders profiles "
    "probes/fitted probes/monitors"
)
# What follows from stored results, and is made again as its scores have been corrected or added to.
RESCORED = {"profile", "align", "score", "baselines", "loss", "ablate", "reliance", "probe_score"}
RESCORED |= {"promote"}
# What the releases made of whole texts, which they did not read as the tokenizer does.
REREAD = {"probe_texts", "probe_states", "probe_sentences", "probe_fit", "monitor"}
REREAD |= {"monitor_joins"}
# The words and vectors of the held-out splits, which a release may lack.
HELD_OUT = {"corpus", "extract"}
# Tables whose values are those of corrected or new scores.
CORRECTED = {"reliance", "warnings", "scoreboard", "overlap", "stability", "interventions"}
CORRECTED |= {"monitors"}
FIRST = every_kind.CONFIG
SECOND = FIRST | {
    "concepts": FIRST["concepts"]
    | {"algorithms": [*FIRST["concepts"]["algorithms"], {"name": "sae", "active": 2}]},
    "probes": FIRST["probes"] | {"monitor": {"false_alarms": [0.2]}},
    "interventions": {"algorithms": ["kmeans"], "ablate": {"concepts": 2}, "words": 50},
}
RELEASES = {
    "909cf1e501929fc6a255dea7158b65c5fc136a73": FIRST,
    "9c88e73fa1fb2b0f9d9c52fd297cdbbf940af2f1": SECOND,
}


def with_old_defaults(config):
    """As CHANGELOG.md says."""
    algorithms = [
        {"name": x} if isinstance(x, str) else x for x in config["concepts"]["algorithms"]
    ]
    return config | {
        "models": {"tiny": {"name": "gpt2", "start_token": False}},
        "tasks": {name: task | {"near_copies": "ignore"} for name, task in config["tasks"].items()},
        "concepts": config["concepts"]
        | {"algorithms": [x | {"scale": "none"} for x in algorithms]},
    }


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


def assert_as_before(folder, before):
    """Every column is still there, and has the same values in the rows that are not made anew."""
    found = every_kind.tables(folder)
    for name, table in before.items():
        assert set(table) <= set(found[name]), name
        if name not in CORRECTED:
            now, then = unchanged_rows(found[name][list(table)]), unchanged_rows(table)
            pd.testing.assert_frame_equal(now, then, obj=name)


def unchanged_rows(table):
    """Leave out probes on whole texts, and autoencoders, whose weaker latents now count too."""
    if "features" in table:
        table = table[table["features"] == "rollout"]
    if "algorithm" in table:
        table = table[table["algorithm"] != "sae"]
    # A probe may be the best by a whole text's score, and a profile has a new path.
    changed = ["best", "profile"]
    if "features" in table:  # Near 0 and 1, the probes' intervals have become wider.
        changed += [name for name in table if name.endswith(("_low", "_high"))]
    return table.drop(columns=changed, errors="ignore").reset_index(drop=True)


def stored_files(project):
    folders = [Path("results", name) for name in STORED.split()]
    return {p: time for p, time in project.files().items() if any(map(p.is_relative_to, folders))}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the server.")
@pytest.mark.parametrize("commit", RELEASES)
def test_a_releases_study_opens_whole_and_what_is_unchanged_is_reused(
    commit, tmp_path, monkeypatch, capfd
):
    project = every_kind.create(tmp_path / "study", RELEASES[commit])
    fresh, results = project.copy(tmp_path / "fresh"), project.folder / "results"
    sentence = ["the cat sat", "--json"]
    release = check_out(commit, tmp_path / "release")
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv(warm._VARIABLE, forked.server(os.environ))

    def old_command(*arguments):
        status, printed = released.command(release, *arguments), capfd.readouterr()
        assert status == 0, printed.out + printed.err
        return printed.out

    old_command("run", "--cores=1")
    assert not (results / ".written").exists(), "today's code ran, not the release's"
    old_command("export", "out", "--algorithm=kmeans")
    imported = old_command(
        "import", "out/points.npy", "--vocab=out/vocab.npy", "--corpus=out/corpus.word"
    )
    predicted = json.loads(old_command("predict", "results/probes/best/tiny-cat", *sentence))
    before, costs = every_kind.tables(results), project.table("costs.tsv")

    # It opens as it is.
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
    if "interventions" in RELEASES[commit]:
        opened["autoencoders/*.safetensors"] = read_dictionary
        opened["autoencoders/*.parquet"] = read_clustering
        opened["probes/best/[!.]*"] = lambda path: conceptgrid.Monitor(path, false_alarms=0.2)
        found = conceptgrid.load().clustering(algorithm="sae")
        assert len(found.concepts) and len(found.assign([["the", "cat"]])) == 2
        assert found.search("cat")["found"].sum() > 0
    for pattern, read in opened.items():
        assert [read(path) for path in results.glob(pattern)], pattern
    again = json.loads(command("predict", "results/probes/best/tiny-cat", *sentence))
    assert again["scores"] == pytest.approx(predicted["scores"], abs=1e-5)
    assert json.loads(command("explain", *sentence))["sentences"][0]["words"][1]["layers"]

    # With the old defaults spelled out, a rerun makes only reports, scores and whole-text probes.
    config, stored = with_old_defaults(RELEASES[commit]), stored_files(project)
    old_tables = {path.name: path.read_bytes() for path in results.glob("tables/*")}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    ran = project.ran()
    assert set(ran) - {each.RULE for each in project.plan().reports} <= RESCORED | HELD_OUT | REREAD
    fits = set(Path().glob("results/probes/fitted/*")) - {path.parent for path in stored}
    assert any("-mean-" in x.name for x in fits) and not any("-rollout-" in x.name for x in fits)
    assert stored.items() <= project.files().items()
    assert_as_before(results, before)
    reused = costs["step"].str.match("tuning|word vectors|clustering")
    costs = costs[reused | (costs["features"] == "rollout")].reset_index(drop=True)
    pd.testing.assert_frame_equal(project.table("costs.tsv").merge(costs), costs)
    # Nothing says that the user has not edited the old tables.
    assert {path.name: path.read_bytes() for path in results.glob("kept/*/tables/*")} == old_tables

    # So do its imports and its files of names.
    key = before["concept_names"]["key"][0]
    names = {"format": "names", "format_version": 1, "names": {key: {"name": "mine"}}}
    Path("names.json").write_text(json.dumps(names))
    planning.run(config | {"report": {"names": "names.json", "explorer": False}})
    assert project.table("concept_names.tsv")["name"][0] == "mine"
    back = yaml.safe_load(imported.partition("config:")[2]) | {"study": "back"}
    planning.run(
        back | {"concepts": {"clusters": 6, "algorithms": {"name": "kmeans", "scale": "none"}}}
    )
    assert project.table("alignment.tsv", "back")["score"][0] == before["alignment"]["score"][0]

    shutil.rmtree("results/back")

    # The new defaults need another tuned model, and the old one is not deleted for that.
    (tuned,) = Path("results/models").glob("*-tuned-" + "?" * 16)
    Path("config.yaml").write_text(yaml.safe_dump(RELEASES[commit]))
    plan = project.plan()
    assert str(tuned) not in uses.paths_of(plan)
    uses.record(plan, uses.Origin.of(["config.yaml"]), complete=True)
    assert f"{tuned} (" in command("clean", "--yes", "--forget")
    assert stored.items() <= project.files().items()

    # From nothing, today's code gives the same tables.
    monkeypatch.chdir(fresh.folder)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # As the release's jobs had.
    try:
        planning.run(config, ["paper"])
    finally:
        torch.set_num_threads(threads)
    assert_as_before("results", before)
