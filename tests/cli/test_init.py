import subprocess
import sys

import pytest

from conceptgrid.cli.init import init
from conceptgrid.corpus.tasks import read_sentences
from conceptgrid.errors import InputError
from conceptgrid.study.files import load_config


def test_the_starter_config_is_valid_and_finds_its_data(tmp_path, monkeypatch):
    init(tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    config = load_config([], {})
    assert config.concepts.layers == (0, "50%", -1)
    assert len(read_sentences(config.tasks["pos"], 0).train) > 800


def test_an_existing_config_is_kept(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        init(tmp_path)
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_the_command_line_and_planning_load_nothing_heavy():
    code = (
        "import sys, conceptgrid.cli, conceptgrid.study.snakefile.study;"
        "print({'torch', 'sklearn', 'transformers', 'zarr', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
