"""The shards of an index hold the whole train split, with the codes that its states have."""

from pathlib import Path

import numpy as np
import pytest

from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.index.examples import BANDS, ROWS_APART, STRONGEST, choose_examples
from conceptgrid.concepts.index.shard_job import IndexShard, key_of
from conceptgrid.corpus import tasks
from conceptgrid.corpus.content import spelled
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.errors import InputError
from tests import planning
from tests.index.studies import (
    ALGORITHMS,
    config,
    documents,
    indexed_texts,
    stored_shards,
    write_corpus,
    write_texts,
)


def indexed(study):
    return planning.run_for(study, "index_shard")


def held_out(planned):
    splits = tasks.read_sentences(planned.divided["t"].sample, 0)
    return [each.text for each in splits.validation + splits.test]


@pytest.mark.parametrize("settings", [{"pooling": ["mean", "last"]}, {"unit": "token"}, {}])
def test_codes_are_those_of_each_passage_read_alone(tiny_model, settings):
    write_corpus(6)
    planned = indexed(config(tiny_model("gpt2"), layers=[1, 3], algorithms=ALGORITHMS, **settings))
    assert len({cell.shards[0].name for cell in planned.concepts.cells}) == 1
    runtime = planned.models[0].load()
    for cell in planned.concepts.cells:
        fitted, shard = FittedConcepts.of(cell.profile), stored_shards(cell)[-1]
        rows, codes = shard.rows(), shard.by_unit(key_of(cell.profile)).T.toarray()
        for passage in np.unique(rows.spans.passage)[:3]:
            text, own = rows.spans.passages[passage], rows.spans.passage == passage
            table = fitted.table([text], runtime)
            assert table.word == [word for word, kept in zip(rows.word, own, strict=True) if kept]
            expected = fitted.encode(table, runtime).toarray()
            np.testing.assert_allclose(codes[own], expected, atol=1e-3)


def test_every_text_is_indexed_once_unless_it_is_held_out(tiny_model):
    texts = write_corpus()
    planned = indexed(config(tiny_model("bert")))
    cell = planned.concepts.cells[0]
    assert len(cell.shards) > 3 and held_out(planned)
    assert sorted(indexed_texts(cell) + held_out(planned)) == sorted(texts)


def test_copies_of_held_out_texts_are_not_indexed(tiny_model):
    write_corpus()
    held = held_out(indexed(study := config(tiny_model("bert"))))
    write_texts("data/new.jsonl", [held[0].upper(), f"{max(held, key=len)} cat", "a new text"])
    assert indexed_texts(indexed(study).concepts.cells[0])[-1:] == ["a new text"]
    assert len(stored_shards(planning.plan(study).concepts.cells[0])[-1]) == 3


@pytest.mark.parametrize("files", [2, 12])
def test_a_new_file_is_all_that_is_encoded(tiny_model, files):
    write_corpus(files)
    indexed(study := config(tiny_model("bert")))
    write_texts("data/00-new.jsonl", texts := documents(99, 10))
    due = [job for job in planning.to_do(planning.plan(study)) if isinstance(job, IndexShard)]
    assert len(due) == 1
    assert indexed_texts(indexed(study).concepts.cells[0])[-10:] == texts


def test_a_corpus_that_has_doubled_gets_a_new_sample(tiny_model):
    write_corpus(3)
    before = planning.plan(study := config(tiny_model("bert"))).concepts.cells[0].fit.name
    write_corpus(12)
    assert planning.plan(study).concepts.cells[0].fit.name != before


def test_the_sample_comes_from_all_over_the_files(tiny_model):
    write_corpus(40)
    sample = planning.plan(config(tiny_model("bert"), words=2000)).divided["t"].sample
    assert {int(file.path.stem) // 10 for file in sample.all_sources[0].listed} == {0, 1, 2, 3}


def test_a_larger_budget_keeps_the_shards_of_a_smaller_one(tiny_model):
    write_corpus(30)
    small = indexed(config(tiny_model("bert"), index={"words": 5000})).concepts.cells[0]
    assert 4700 < sum(map(len, stored_shards(small))) < 5700
    whole = planning.plan(config(tiny_model("bert"))).concepts.cells[0]
    assert {job.name for job in small.shards} < {job.name for job in whole.shards}


def test_fewer_dictionaries_keep_the_shards(tiny_model):
    write_corpus(5)
    indexed(config(tiny_model("bert"), layers=[1, 2]))
    due = planning.to_do(planning.plan(config(tiny_model("bert"))))
    assert not [job for job in due if isinstance(job, IndexShard)]


def test_a_cut_shard_of_more_dictionaries_is_not_written_again_with_fewer(tiny_model):
    write_corpus(5)
    cut = indexed(config(tiny_model("bert"), layers=[1, 2])).concepts.cells[0].shards[-1]
    (cut.output / "rows.parquet").write_bytes(b"")
    due = planning.to_do(planning.plan(config(tiny_model("bert"))))
    (again,) = (job for job in due if isinstance(job, IndexShard))
    assert again.text == cut.text and again.output != cut.output


def test_a_token_knows_its_word(tiny_model):
    write_corpus(5)
    cell = indexed(config(tiny_model("gpt2"), unit="token")).concepts.cells[0]
    shard = stored_shards(cell)[-1]
    rows, owners = shard.rows(), shard.columns("owner")["owner"].to_pylist()
    words = [word for text in rows.spans.passages.values() for word in split_words(spelled(text))]
    joined = [""] * len(words)
    for token, owner in zip(rows.word, owners, strict=True):
        joined[owner] += token.strip()
    assert joined == words


@pytest.mark.parametrize("damage", [Path.unlink, lambda x: x.write_bytes(x.read_bytes()[:-100])])
def test_a_missing_or_cut_file_is_refused_by_name(tiny_model, damage):
    write_corpus(4)
    cell = indexed(config(tiny_model("bert"))).concepts.cells[0]
    damage(file := next(cell.shards[-1].output.glob("codes-*")))
    with pytest.raises(InputError, match=f"{file} is damaged"):
        stored_shards(cell)[-1].entries(key_of(cell.profile), range(1))


@pytest.mark.parametrize("at_once", [700, 10_000])
def test_examples_span_the_strengths_of_each_unit(monkeypatch, at_once):
    monkeypatch.setattr("conceptgrid.concepts.index.examples._ENTRIES_AT_ONCE", at_once)
    rng = np.random.default_rng(0)
    units, strengths = np.sort(rng.integers(5, size=5000)), rng.exponential(size=5000)
    chosen = choose_examples(units, strengths.astype(np.float32), ROWS_APART * np.arange(5000))
    for unit in range(5):
        every, own = np.sort(strengths[units == unit]), strengths[chosen][units[chosen] == unit]
        assert {every[0], *every[-STRONGEST:]} <= set(own) and len(own) <= STRONGEST + BANDS + 1
        edges = np.linspace(every[0], every[-1], BANDS + 1)
        assert ((np.histogram(own, edges)[0] > 0) == (np.histogram(every, edges)[0] > 0)).all()
