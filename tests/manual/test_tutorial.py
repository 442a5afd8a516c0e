"""The tutorial as it is printed, and so the example, with tiny models in the place of its own."""

import csv
import shlex
from pathlib import Path

import yaml

from conceptgrid.study.files import read_config
from conceptgrid.study.findings import findings, laid_out
from tests.chat_models import save_chat_model
from tests.manual.pages import ROOT, blocks, commands
from tests.planning import run
from tests.tiny_models import save_tiny_model
from tests.workflow.project import command

PAGE = ROOT / "docs" / "tutorial.md"
# The tiny tokenizers spell most words out, so they get less text than the real ones.
SMALLER = {
    "tasks": {"health": {"max_texts": 150}},
    "concepts": {"words": 800, "held_out": {"words": 300}, "clusters": [20]}
    | {"algorithms": ["kmeans", {"name": "ward", "clusters": [40]}]},
    "descriptions": {"concepts": 2},
    "interventions": {"steer": {"concepts": 2}, "words": 50},
}


def test_the_settings_that_it_quotes_are_the_examples():
    example = yaml.safe_load((ROOT / "config" / "config.yaml").read_text())
    quoted = [yaml.safe_load(code) for code in blocks(PAGE, "yaml")]
    sections = [(key, own) for each in quoted if "models" not in each for key, own in each.items()]
    assert sections and all(own == example[key] for key, own in sections)


def test_the_tagged_files_hold_the_labelled_sentences():
    folder = ROOT / "resources" / "advice"
    with (folder / "sentences.csv").open(encoding="utf-8", newline="") as file:
        labelled = [(row["subject"], row["text"].replace(" ", "")) for row in csv.DictReader(file)]
    tagged = [
        (path.stem, "".join(word.rpartition("/")[0] for word in line.split()))
        for path in folder.glob("*.tagged")
        for line in path.read_text(encoding="utf-8").splitlines()
    ]
    assert sorted(tagged) == sorted(labelled)


def test_a_reader_gets_from_an_empty_folder_to_a_monitor(tmp_path, monkeypatch):
    """The jobs run in this process. A folder with a hub model's name is read in its place."""
    monkeypatch.chdir(tmp_path)
    config, _ = read_config([], SMALLER)
    save_tiny_model("gpt2", Path(config["models"]["distilbert"]), depth=6)  # It needs a head.
    save_tiny_model("bert", Path("sentence-transformers/all-MiniLM-L6-v2"))
    save_chat_model(save_tiny_model("gpt2", Path("body"), depth=4), Path(config["models"]["chat"]))
    for program, *arguments in map(shlex.split, commands(PAGE)):
        assert program == "conceptgrid"
        if arguments == ["run"]:
            run(config)
        else:
            assert command(*arguments)
    printed = list(findings(Path("results"), list(Path("results/tables").glob("*.tsv"))))
    assert len(laid_out(printed).splitlines()) <= 60
    shown = blocks(PAGE, "text")[0].splitlines()
    assert {line[:14].strip() for line in shown} <= {line[:14].strip() for line in printed} | {""}
    names = {}
    exec("\n".join(blocks(PAGE, "python")), names)
    assert len(names["stop"].halted) == 1 and len(names["found"].concepts) == 20
