"""Corpora as they are published and kept: with metadata and splits, renamed and repacked."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from conceptgrid.corpus import tasks
from conceptgrid.corpus.records import Notes
from conceptgrid.corpus.streaming import survey
from conceptgrid.errors import InputError
from tests import planning
from tests.index.studies import config, documents, write_corpus, write_texts
from tests.index.test_pins import shards, warnings


def indexed(planned):
    found = []
    for shard in planned.concepts.cells[0].shards:
        for job in shard.text.needs:
            job.run()
        words = shard.text.read(Notes())
        found += map("".join, words.by_sentence(words.word))
    return found


def test_the_metadata_of_a_web_corpus_is_not_asked_about(tiny_model):
    Path("data").mkdir()
    for number in range(6):
        texts = enumerate(documents(number))
        rows = ({"text": x, "url": f"a.org/{n}", "dump": f"CC-{n % 2}"} for n, x in texts)
        Path(f"data/{number}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    study = config(tiny_model("bert"), {"data": "data", "text": "text", "split": "all"})
    study["report"] = {}
    assert len(indexed(planned := planning.plan(study))) == 120
    assert warnings(planned)[0].endswith("set `labels: dump`.")
    with pytest.raises(InputError, match="unclear which column holds the labels"):
        planning.plan(config(tiny_model("bert"), index=False))


def test_renaming_reordering_and_repacking_keep_every_shard(tiny_model):
    Path("data").mkdir()
    tables = [pa.table({"text": documents(number)}) for number in range(12)]
    for number, table in enumerate(tables):
        pq.write_table(table, f"data/{number:02}.parquet")
    before = shards(planning.plan(study := config(tiny_model("bert"))))
    for number, table in enumerate(reversed(tables)):
        pq.write_table(table, f"data/{number:02}.parquet", compression="zstd")
    planned = planning.plan(study)
    assert shards(planned) == before
    shutil.copy(planned.divided["t"].sample.all_sources[0].listed[-1].path, "data/0.parquet")
    assert shards(planning.plan(study))[:-1] == before


def test_a_shard_whose_blocks_change_places_is_not_taken_for_the_old_one(tiny_model, monkeypatch):
    monkeypatch.setattr(survey, "LEAST_BYTES", 1000)
    write_texts(path := Path("data/all.jsonl"), documents(0, 300))
    study = config(tiny_model("bert"), {"data": "data", "split": "all"}, words=200)
    before = planning.plan(study).concepts.cells[0].shards[1]
    old, content = before.text.read(Notes()).word, path.read_bytes()
    # The copy comes first, and so takes the place of a block in the middle of the shard.
    block = before.text.excerpt.task.all_sources[0].listed[0].blocks[1]
    Path("data/0.jsonl").write_bytes(content[block.start : block.stop])
    after = planning.plan(study).concepts.cells[0].shards[1]
    new = after.text.read(Notes()).word
    assert new != old and sorted(new) == sorted(old) and after.name != before.name


def test_a_given_test_split_is_held_out_whole_or_else_warned_of(tiny_model):
    texts = write_corpus()
    for number in range(3):
        write_texts(f"test/{number}.jsonl", texts[number::20])
    task = {"data": {"train": "data", "test": "test"}}
    planned = planning.plan(config(tiny_model("bert"), task, words=800))
    tested = {"".join(text.split()) for number in range(3) for text in texts[number::20]}
    assert (found := indexed(planned)) and tested.isdisjoint(found)
    assert not any("not in the sample" in each for each in warnings(planned))
    smaller = planning.plan(config(tiny_model("bert"), task, words=300))
    assert any("test files are not in the sample" in each for each in warnings(smaller))


def test_a_guessed_encoding_is_warned_of_once(tiny_model, monkeypatch):
    monkeypatch.setattr(survey, "LEAST_BYTES", 300)
    lines = (f"{text} caf\u00e9{n}" for n, text in enumerate(documents(0, 200)))
    Path("old.txt").write_text("\n".join(lines), "cp1252")
    planned = planning.plan(config(tiny_model("bert"), {"data": "old.txt", "format": "lines"}))
    tasks.read_records(planned.divided["t"].sample, "plain", notes := Notes())
    assert len(notes.warnings) == 1
