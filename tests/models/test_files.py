"""A model folder's fingerprint covers what loading reads, and a job notices a change to it."""

import json
import shutil

import pytest

from conceptgrid.engine.config import Compute
from conceptgrid.engine.context import Context
from conceptgrid.engine.execution.rechecking import rechecking
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest, fingerprint
from conceptgrid.models.config import Checkpoint
from conceptgrid.models.planned import Models
from conceptgrid.store.atomic import partial_path, write_json
from tests.models.test_adapters import planned
from tests.models.test_start import edit


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model("bert"), tmp_path / "model")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_an_ordinary_folder_has_the_fingerprint_of_earlier_releases(folder):
    expected = fingerprint({path.name: file_digest(path) for path in folder.iterdir()})
    for name in ("README.md", "optimizer.pt", "chat_template.jinja", "checkpoint-1/config.json"):
        write(folder / name, "{}")
    assert planned(folder).fingerprint == expected


@pytest.mark.parametrize("shard", ["part-a.safetensors", "weights/0.safetensors"])
def test_a_shard_counts_whatever_the_index_calls_it(folder, shard):
    (folder / "model.safetensors").unlink()
    write(folder / "model.safetensors.index.json", json.dumps({"weight_map": {"w": shard}}))
    write(folder / shard, "old")
    before = planned(folder)
    write(folder / shard, "new")
    assert planned(folder).fingerprint != before.fingerprint
    with pytest.raises(InputError, match=f"{shard} is not as it was"):
        before.require_unchanged()


@pytest.mark.parametrize(
    "name", ["chosen.safetensors", "tagging_head.safetensors", "parts/layers.py", "table.npy"]
)
def test_other_files_that_loading_reads_count(folder, name):
    edit(folder / "config.json", transformers_weights="chosen.safetensors")
    write(folder / "own.py", "from .parts.layers import Block\nTABLE = 'table.npy'\n")
    keys = set()
    for content in ("old", "new"):
        write(folder / name, content)
        keys.add(planned(folder, remote_code=True).fingerprint)
    assert len(keys) == 2


@pytest.mark.parametrize("name", ["chat_template.jinja", "additional_chat_templates/default.jinja"])
def test_a_template_counts_for_conversations_and_at_the_end_of_a_run(folder, name):
    write(folder / name, "old")
    models = Models(Context(False, (0,), 0, Compute()), {})
    before = models.plan(Checkpoint(name=str(folder)))
    models.require_unchanged()
    write(folder / name, "new")
    assert planned(folder).template_parts(["reply"], False) != before.template_parts(
        ["reply"], False
    )
    before.require_unchanged()
    with pytest.raises(InputError, match=f"{name} is not as it was"):
        models.require_unchanged()


@pytest.mark.parametrize("output", ["store", "store.partial/parts-0.parquet"])
def test_nothing_stays_of_a_job_whose_model_changed_while_it_ran(folder, tmp_path, output):
    model, results = planned(folder), tmp_path / "results"
    with rechecking([results / "sound"]):
        model.require_unchanged()
        write_json(results / "sound", {})
    with pytest.raises(InputError, match="changed after"), rechecking([results / output]):
        model.require_unchanged()
        write(folder / "added_tokens.json", "{}")
        write(partial_path(results / "store") / "chunk", "")
        write_json(results / output, {})
    assert [path.name for path in results.iterdir()] == ["sound"]
