"""A file of many blocks is spread over shards, and a damaged row stops only its own."""

from pathlib import Path

import pytest

from conceptgrid.corpus import tasks
from conceptgrid.corpus.records import Notes
from conceptgrid.corpus.streaming import survey
from conceptgrid.errors import InputError
from tests import planning
from tests.index.studies import config, documents, write_texts


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(survey, "LEAST_BYTES", 1500)


def shard_keys(planned):
    return {job.name for job in planned.concepts.cells[0].shards}


def test_a_damaged_row_stops_one_shard_and_its_mending_keeps_the_others(tiny_model):
    write_texts(path := Path("data/all.jsonl"), documents(0, 900, 10))
    good = path.read_text()
    study = config(tiny_model("bert"), {"data": "data", "text": "text", "split": "all"})
    lines = good.splitlines()
    lines[799] = lines[799].removesuffix("}")
    path.write_text("\n".join(lines) + "\n")
    damaged, failed = planning.plan(study), {}
    for job in damaged.concepts.cells[0].shards[1:]:
        try:
            job.text.read(Notes())
        except InputError as error:
            failed[job.name] = str(error)
    assert len(failed) == 1 and len(shard_keys(damaged)) > 4
    assert "all.jsonl, line 800: not valid JSON" in next(iter(failed.values()))
    path.write_text(good)
    assert shard_keys(damaged) - shard_keys(planning.plan(study)) == set(failed)


def test_the_sample_of_a_tagged_file_can_be_read_with_other_labels(tiny_model):
    texts = (text.split() for text in documents(0, 600, 5))
    rows = ("".join(f"{word}\tN{len(word)}\tB-{word[0]}\n" for word in own) for own in texts)
    Path("words.tsv").write_text("\n".join(rows))
    task = {"data": "words.tsv", "labels": 2, "align_with": ["3"]}
    planned = planning.plan(config(tiny_model("bert"), task))
    sample = planned.divided["t"].sample
    assert (
        1200 <= sum(len(each.words) for each in tasks.read_records(sample, "words", Notes())) < 2400
    )
    assert len(shard_keys(planned)) > 1
