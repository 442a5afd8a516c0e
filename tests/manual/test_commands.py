"""The manual's commands and programs, as they are printed, in the folder of a tiny study."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml
import zarr
from typer.testing import CliRunner

from conceptgrid.cli import app
from tests.explorer.study import write_data
from tests.manual.pages import PAGES, RECIPES, ROOT, blocks, commands, name
from tests.planning import brief_linear_probes, run, run_for
from tests.tiny_models import save_tiny_model
from tests.workflow.project import Project

TESTED_APART = [ROOT / "docs" / "tutorial.md", *RECIPES]
BERT = "google-bert/bert-base-cased"  # Here, a folder with a tiny model.
CONFIG = {
    "models": {"bert": {"name": BERT, "tuned": {"pos": BERT}}, "gpt2": "gpt2"},
    "tasks": {
        "pos": {"data": "corpus.conllu", "labels": "upos", "split": "all"},
        "cat": {"data": "texts.txt", "contains": ["cat"]},
        "spam": {"data": "texts.txt", "contains": ["cat"]},
    },
    "concepts": {"models": ["bert"], "variants": ["base", "tuned"], "layers": [6], "clusters": 8},
    "probes": {"layers": [1], "features": ["mean"], "classifiers": ["logistic"], "baselines": []}
    | {"monitor": True},
    "report": {"explorer": False},
}
# The studies that commands with these options are about.
OTHER_CONCEPTS = {
    "--why": {"models": ["bert"], "tasks": ["cat"], "variants": ["tuned"]},
    "--concept": {"models": ["gpt2"], "variants": ["base"], "layers": [1]},
}
REVIEWS = "Reviews\n\nid;Text;Label\n1;The café was lovely;1\n2;Never again, cold soup;0\n3;;1\n"
REVIEWS += "4;Good value for money;1\n"


def conceptgrid(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0 or (result.exit_code == 3 and "--generate" in arguments)
    return result.stdout


def write_other_tools_files():
    conceptgrid("export", "theirs", "--variant", "base")
    shutil.copytree("theirs", ".", dirs_exist_ok=True)
    sentences = Path("corpus.word").read_text().splitlines()
    with h5py.File("activations.hdf5", "w") as file:
        for number, sentence in enumerate(sentences):
            file[str(number)] = np.ones((3, len(sentence.split()), 4))
        index = {f"{text} (Occurrence {n + 2})": str(n) for n, text in enumerate(sentences)}
        file.create_dataset(
            "sentence_to_index", data=[json.dumps(index)], dtype=h5py.string_dtype()
        )


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    save_tiny_model("bert", folder / BERT, depth=12)
    save_tiny_model("gpt2", folder / "gpt2")
    write_data(folder)
    with chdir(folder), brief_linear_probes():
        run(CONFIG)
        write_other_tools_files()
        Path("reviews.csv").write_text(REVIEWS, encoding="cp1252")
        Path("sentences.txt").write_text("My cat sleeps.\n")
        zarr.save("layer-12.zarr", np.random.default_rng(0).normal(size=(700, 4)))
    return folder


@pytest.fixture
def folder(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "study"))
    monkeypatch.delenv("CONCEPTGRID_DATA", raising=False)
    shutil.copytree(ROOT / "config", "config", ignore=shutil.ignore_patterns("config.yaml"))
    with brief_linear_probes():
        yield Path.cwd()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page not in TESTED_APART], ids=name
)
def test_commands_work(folder, page):
    """Those that take minutes, `make` and `conceptgrid run`, are only planned."""
    if page.stem == "running":  # Its commands are about the folder's own study.
        Path("config.yaml").write_text(json.dumps(CONFIG))
    if page.stem == "explorer":  # It names a layer of the tutorial's study.
        concepts = CONFIG["concepts"] | {"variants": ["base"], "layers": [5], "held_out": False}
        run_for(CONFIG | {"concepts": concepts}, "alignment", "assignment", "concept_names")
    if page.stem == "word-probes":
        run(yaml.safe_load(blocks(page, "yaml")[0]) | {"probes": {"layers": 1}})
    for line in commands(page):
        program, *arguments = shlex.split(line, comments=True)
        if program == "make":
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
        elif program == "python":
            assert (ROOT / arguments[0]).is_file()
        elif arguments[0] == "run":
            assert "dry-run" in Project(folder).command(*arguments, "--dry-run")
        else:
            assert program == "conceptgrid"
            for option in OTHER_CONCEPTS.keys() & set(arguments):
                concepts = CONFIG["concepts"] | OTHER_CONCEPTS[option]
                run(CONFIG | {"concepts": concepts, "tuning": {"epochs": 1}})
            if "gguf" in arguments:  # llama.cpp cannot steer layer 1.
                concepts = CONFIG["concepts"] | OTHER_CONCEPTS["--concept"] | {"layers": [2]}
                probes = CONFIG["probes"] | {"layers": [2], "models": ["gpt2"], "monitor": False}
                run(CONFIG | {"concepts": concepts, "probes": probes})
            assert conceptgrid(*arguments)


def test_inspect_prints_what_the_manual_shows(folder):
    typed, _, shown = blocks(ROOT / "docs" / "reference" / "data.md", "console")[0].partition("\n")
    assert conceptgrid(*typed.split()[2:]) == shown


@pytest.mark.parametrize(
    "page", ["results", "formats", "probes", "transfer", "python", "clustering"]
)
def test_programs_run(folder, page):
    for code in blocks(ROOT / "docs" / "reference" / f"{page}.md", "python"):
        names = {}
        exec(code, names)
        assert len(names[re.findall(r"^(\w+) =", code, re.MULTILINE)[-1]][:])
