"""Data at hf:// addresses, against a stand-in for the hub on loopback."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import constants
from typer.testing import CliRunner

from conceptgrid.cli import app
from conceptgrid.corpus import tasks
from conceptgrid.engine.job import Job
from conceptgrid.errors import InputError
from conceptgrid.study.config import validate
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress.forecast import forecast
from conceptgrid.study.snakefile.settings import name_unfetched_files
from tests import planning
from tests.hub import COMMIT, serving
from tests.index.studies import config, documents, indexed_texts
from tests.probes.texts import cat_sentences
from tests.workflow.project import PROBES, command

WEB = "hf://datasets/lab/web"
METADATA = {"README.md": b"# A corpus", ".gitattributes": b"*.parquet filter=lfs"}


def parquet(texts):
    pq.write_table(pa.table({"text": texts}), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def lines(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


def labelled(texts):
    return "".join(json.dumps({"text": x, "label": "cat" in x}) + "\n" for x in texts).encode()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    splits = {"train": 30, "validation": 4, "test": 4}
    names = [f"data/{split}-{n:02}.jsonl" for split, count in splits.items() for n in range(count)]
    cats = cat_sentences(400)
    repositories = {
        "web": {f"data/{n:02}.parquet": parquet(documents(n)) for n in range(40)},
        "split": {name: lines(documents(n)) for n, name in enumerate(names)},
        "cats": {f"{n}.jsonl": labelled(cats[n::10]) for n in range(10)},
        "tags": {"a.word": b"Cats sleep\nDogs bark\n", "a.label": b"N V\nN V\n"},
    }
    repositories = {f"datasets/lab/{name}": own | METADATA for name, own in repositories.items()}
    with serving(repositories, home := tmp_path / "hub home", monkeypatch) as state:
        # This process has read the hub's settings already.
        monkeypatch.setattr(constants, "ENDPOINT", state.address)
        template = state.address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(home / "hub"))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(home / "token"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        state.repositories, state.home = repositories, home
        yield state


@pytest.fixture
def study(tiny_model):
    def make(data=f"{WEB}/data/*.parquet", **concepts):
        return config(tiny_model("bert"), {"data": data}, **concepts)

    return make


def names(planned):
    return {job.output for job in planned.jobs.of(Job)}


def files(planned, task="t"):
    sources = planned.data.tasks[task].all_sources
    return [(file.split, file.path.name) for source in sources for file in source.listed]


def test_a_budget_fetches_few_spread_files_and_a_larger_one_only_adds(hub, study):
    small = planning.run(study(index={"words": 3000}))
    first, cell = set(hub.fetched), small.concepts.cells[0]
    assert 4 <= len(hub.fetched) == len(first) <= 10
    assert {int(Path(name).stem) // 10 for name in first} == {0, 1, 2, 3}
    assert 2000 < len(" ".join(indexed_texts(cell)).split()) < 4500
    assert set(indexed_texts(cell)) <= {x for n in first for x in documents(int(Path(n).stem))}

    record = json.loads(Path("results/provenance/record.json").read_text())
    assert record["hub"] == {"t": [{"name": "lab/web", "commit": COMMIT}]}
    assert {x["file"] for x in record["data"]["t"]} == {f"{WEB}@{COMMIT}/{x}" for x in first}
    methods = Path("results/provenance/methods.md").read_text()
    assert f"lab/web at commit {COMMIT[:10]}" in methods and f"{len(first)} of its 40" in methods

    large = planning.plan(study(index={"words": 12_000}))
    assert 2 * len(first) < len(hub.fetched) == len(set(hub.fetched)) < 40
    assert {job.name for job in cell.shards} < {job.name for job in large.concepts.cells[0].shards}
    assert names(planning.plan(study(index={"words": 3000}))) == names(small)


def test_the_pin_needs_no_network_and_outlasts_a_change_upstream(hub, study):
    before = planning.plan(own := study(index=False))
    assert len(hub.fetched) <= 4 and before.data.is_sampled("t")
    hub.latest, hub.requests = "d" * 40, 0
    hub.repositories["datasets/lab/web", hub.latest] = {"data/0.parquet": parquet(documents(99))}
    assert names(planning.plan(own, real=False)) == names(planning.plan(own)) == names(before)
    assert hub.requests == 0
    assert len(files(planning.plan(study()))) == 40
    assert files(planning.plan(study(f"{WEB}@{hub.latest}"))) == [("train", "0.parquet")]


@pytest.mark.parametrize(
    ("data", "count"),
    [
        (WEB, 40),
        (f"{WEB}@main/data", 40),
        (f"{WEB}/**/1?.parquet", 10),
        (f"{WEB}/data/07.parquet", 1),
        ([f"{WEB}/data/0*", f"{WEB}/data/[01]0.parquet"], 11),
    ],
)
def test_an_address_stands_for_the_data_files_that_a_path_would(hub, study, data, count):
    planned = planning.plan(study(data, words=None, index=False))
    assert len(files(planned)) == len(hub.fetched) == count
    assert files(planned) == sorted(files(planned))


def test_whole_data_gives_the_jobs_of_the_same_local_folder(hub, study):
    for name, content in hub.repositories["datasets/lab/split"].items():
        Path("local", name).parent.mkdir(parents=True, exist_ok=True)
        Path("local", name).write_bytes(content)
    both = (study(data, words=None, index=False) for data in ("hf://datasets/lab/split", "local"))
    assert names(planning.plan(next(both))) == names(planning.plan(next(both)))


@pytest.mark.parametrize("named", [False, True])
def test_only_a_little_of_the_held_out_splits_is_fetched(hub, study, named):
    data = "hf://datasets/lab/split"
    splits = {split: f"{data}/data/{split}-*" for split in ("train", "validation", "test")}
    found = files(planning.plan(study(splits if named else data)))
    assert all(name.startswith(split) for split, name in found)
    assert [split for split, _ in found] == 30 * ["train"] + ["validation", "test"]
    assert len(hub.fetched) == 32


def test_sources_mix_local_files_and_the_hub(hub, study):
    Path("own.jsonl").write_bytes(lines(documents(100)))
    own = study(index=False)
    own["tasks"]["t"] = {
        "sources": [{"data": WEB, "name": "web"}, {"data": "own.jsonl", "name": "own"}],
        "parallel": False,
    }
    splits = tasks.read_sentences(planning.plan(own).divided["t"].sample, 0)
    assert {each.source for each in splits.train} == {"web", "own"} and len(hub.fetched) <= 4


def test_words_and_their_tags_are_fetched_together_and_read_once(hub):
    for address in ("hf://datasets/lab/tags", "hf://datasets/lab/tags/a.label"):
        assert len(command("inspect", address, "--records").splitlines()) == 2


@pytest.mark.parametrize("down", [False, True])
def test_a_dry_run_downloads_and_writes_nothing(hub, study, down):
    hub.down = down
    own = study(index={"words": 3000}) | {"probes": PROBES}
    own["tasks"]["cat"] = {"data": "hf://datasets/lab/cats"}
    planned = planning.plan(own, real=False)
    assert planned.concepts.cells and planned.probes.cells
    found = forecast(planned)
    assert not hub.fetched and not Path("results").exists()
    assert "guesses" in found["warnings"][-1]
    expected = "the data of task cat" if down else "10 of the 10 files of hf://datasets/lab/cats"
    assert expected in found["downloads"] and len(found["downloads"]) == 2
    with pytest.raises(InputError, match="HF_HOME"):
        name_unfetched_files(planned.data, is_job=True)


def test_each_task_is_fetched_as_its_use_needs(hub, study):
    own = study(index=False) | {"probes": PROBES}
    own["tasks"]["cat"] = {"data": "hf://datasets/lab/cats", "max_texts": 100}
    Plan(validate(own), True, ["task=t"])
    assert sum(name.endswith(".jsonl") for name in hub.fetched) == 1  # It shows the task's kind.
    planned = planning.plan(own)
    assert len(files(planned, "cat")) == 10 and len(files(planned)) <= 4
    assert {cell.columns.task for cell in planned.concepts.cells} == {"t"}


def test_without_a_section_the_data_decides(hub, tiny_model):
    task = {"data": f"{WEB}/data/0*", "text": "text"}
    planned = planning.plan({"models": {"m": str(tiny_model("bert"))}, "tasks": {"t": task}})
    assert planned.concepts.cells and not planned.probes.cells


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("hf://datasets/lab/nothing", "lab/nothing: .* does not offer this data set"),
        ("hf://datasets/lab/private", "for a private one, run `hf auth login`"),
        ("hf://datasets/lab/gated", "is gated"),
        (f"{WEB}@v9", "web@v9: the data set has no such revision"),
        (f"{WEB}/data/*.csv", "no data file matches. The data set has data/00.parquet"),
        (f"{WEB}/*.parquet", "no data file matches"),
        (f"{WEB}/other/deep", "no data file matches"),
        ("hf://lab/web", "not the address of a data set"),
        ("hf://datasets/web", "not the address of a data set"),
        ({"train": WEB, "test": f"{WEB}/data/03*"}, f"^{WEB}/data/03.parquet is in both"),
    ],
)
def test_a_wrong_address_is_refused(hub, study, data, message):
    with pytest.raises(InputError, match=message):
        planning.plan(study(data))
    assert not hub.fetched


def test_what_cannot_fit_is_refused_before_any_download(hub, study, monkeypatch):
    hub.sizes = {f"data/{n:02}.parquet": 10**8 for n in range(40)} | {"0.jsonl": 10**11}
    with pytest.raises(InputError, match="the limit for an index"):
        planning.plan(study("hf://datasets/lab/cats"))
    with pytest.raises(InputError, match="40 files have 4,000,000,000 bytes, and the limit"):
        planning.plan(study(words=None, index=False))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(InputError, match=r"4\.00 GB are to be downloaded"):
        planning.plan(study())
    assert "4.00 GB" in forecast(planning.plan(study(), real=False))["warnings"][0]
    assert not hub.fetched


def test_failed_downloads_and_a_damaged_cache_are_mended_by_the_next_run(hub, study):
    own, hub.down = study(f"{WEB}/data/0*"), True
    with pytest.raises(InputError, match="lab/web is not downloaded, and fetching it failed"):
        planning.plan(own)
    hub.down, hub.broken = False, "data/03.parquet"
    with pytest.raises(InputError, match=r"data/03\.parquet is not downloaded"):
        planning.plan(own)
    hub.broken = None
    expected = names(planning.plan(own))
    next(hub.home.glob("hub/*/snapshots/*/data/05.parquet")).write_bytes(b"PAR1")
    hub.fetched.clear()
    assert names(planning.plan(own)) == expected and hub.fetched == ["data/05.parquet"]


def test_messages_name_the_address_and_not_the_cache(hub, study):
    hub.repositories["datasets/lab/web"]["bad/a.jsonl"] = lines(documents(0)) + b'{"text": "cut'
    with pytest.raises(InputError, match=f"^{WEB}/bad/a.jsonl, line 21"):
        planning.plan(study(f"{WEB}/bad"))


def test_inspect_reads_a_small_data_set_whole_and_the_start_of_a_large_one(hub, monkeypatch):
    monkeypatch.setattr(sys.modules["conceptgrid.cli.inspect"], "_MOST_BYTES", 50_000)
    printed = command("inspect", "hf://datasets/lab/split")
    assert "hf://datasets/lab/split/data/test-00.jsonl" in printed and "has 38 files" in printed
    assert len(hub.fetched) == 3 and str(hub.home) not in printed
    printed = command("inspect", "hf://datasets/lab/cats")
    assert "All 10 files" in printed and "hidden and metadata files: " in printed
    assert not Path("results").exists()
    assert CliRunner().invoke(app, ["inspect", "hf://datasets/lab/gated"]).exit_code


def test_a_web_corpus_is_read_without_its_metadata(hub, study):
    rows = ({"text": x, "url": f"a.org/{n}", "dump": "CC"} for n, x in enumerate(documents(0, 99)))
    hub.repositories["datasets/lab/web"]["c4.jsonl"] = "\n".join(map(json.dumps, rows)).encode()
    planned = planning.plan(study(address := f"{WEB}/c4.jsonl", index=False))
    assert len(tasks.read_sentences(planned.data.samples["t"], 0).train) == 79
    shown = CliRunner().invoke(app, ["inspect", address, "--records"])
    assert shown.exit_code == 0 and len(shown.stdout.splitlines()) == 99
