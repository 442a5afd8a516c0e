"""The `download` target, against a stand-in for the model hub on loopback."""

import pytest

from conceptgrid.corpus import tasks
from tests.hub import files_of, serving


@pytest.fixture
def hub(project, tmp_path, monkeypatch):
    repositories = {
        "lab/tiny": files_of(project.folder / "bert"),
        "datasets/lab/pos": {"corpus.conllu": (project.folder / "corpus.conllu").read_bytes()},
    }
    with serving(repositories, tmp_path / "home", monkeypatch) as state:
        yield state


def test_a_failed_download_can_be_repeated_and_then_jobs_need_no_network(project, hub):
    project.configure(models={"tiny": "lab/tiny"}, concepts={"variants": ["base"]})
    project.configure(tasks={"pos": {"data": "hf://datasets/lab/pos", "labels": "upos"}})
    assert "downloads 1 of the 1 files of hf://datasets/lab/pos" in project.run("--dry-run")
    assert "corpus.conllu" not in hub.fetched
    hub.broken = "model.safetensors"
    printed = project.run("download", ok=False)
    assert "'lab/tiny'" in printed and "fetching it failed" in printed
    assert "Traceback" not in printed

    hub.broken = None
    assert project.ran("download") == {}
    hub.requests = 0
    assert project.ran("--until", "extract") == {"corpus": 1, "extract": 1}
    assert hub.requests == 0


def test_data_of_both_halves_is_fetched_even_if_planning_remembers_it(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.add_probes().plan()
    fetched = []
    monkeypatch.setattr(tasks, "fetch", fetched.append)
    plan = project.plan()
    assert not fetched
    plan.download.run()
    assert len(fetched) == 2 and all(task in fetched for task in plan.config.tasks.values())
