"""The tutorial as it is printed, with a tiny model in the place of its own."""

import shlex
from pathlib import Path

from tests.manual.pages import ROOT, blocks, commands
from tests.models.families import save_family
from tests.workflow.project import Project

PAGE = ROOT / "docs" / "tutorial.md"


def test_a_reader_gets_from_an_empty_folder_to_a_monitor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_family("llama", tmp_path / "distilbert/distilgpt2")
    first, *others = (shlex.split(line)[1:] for line in commands(PAGE))
    Project(tmp_path).command(*first)
    Path("config.yaml").write_text(blocks(PAGE, "yaml")[0])
    printed = [Project(tmp_path).command(*arguments) for arguments in others][-1]
    assert "Monitors" in printed and len(printed.splitlines()) <= 60
    names = {}
    exec("\n".join(blocks(PAGE, "python")), names)
    assert len(names["stop"].halted) == 1 and len(names["found"].concepts) == 200
