"""An autoencoder with more words than are stored trains on the states of the whole train split."""

from pathlib import Path

import numpy as np
import pytest

from conceptgrid.cluster import SparseAutoencoder, budget
from conceptgrid.cluster.steps import streaming
from conceptgrid.concepts.dictionaries import training_text
from conceptgrid.concepts.dictionaries.streamed_autoencoder import StreamAutoencoder
from conceptgrid.concepts.dictionaries.training_text import StoredTrainingText
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.corpus import tasks
from conceptgrid.errors import InputError
from conceptgrid.models.runtime import Runtime
from conceptgrid.store.atomic import partial_path
from tests import planning
from tests.index.studies import all_codes, config, documents, write_corpus, write_texts

SAE = {"name": "sae", "active": 3, "clusters": 12, "words": 100_000, "epochs": 1}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(training_text, "CHUNK_ROWS", 100)
    monkeypatch.setattr(budget, "BUFFER_ROWS", 512)


@pytest.fixture
def streamed(monkeypatch):
    """The blocks of states that reach the buffer."""
    blocks, checked = [], streaming._checked
    monkeypatch.setattr(
        streaming, "_checked", lambda x, *more: blocks.append(x) or checked(x, *more)
    )
    return blocks


def study(model, sae=None, **concepts):
    return config(model, **{"index": False, "algorithms": [SAE | (sae or {})]} | concepts)


@pytest.mark.parametrize(
    ("family", "settings"),
    [("gpt2", {"unit": "token"}), ("gpt2", {"sites": "mlp"}), ("bert", {"pooling": "last"})],
)
def test_it_sees_each_row_of_the_train_split_once_in_each_epoch(
    tiny_model, streamed, family, settings
):
    texts = write_corpus(5)
    write_texts("data/long.jsonl", long := [" ".join(documents(77, 30))])
    planned = planning.run_for(study(tiny_model(family), {"epochs": 2}, **settings), "profile")
    cell = planned.concepts.cells[0]
    splits = tasks.read_sentences(planned.divided["t"].sample, 0)
    held = {each.text for each in splits.validation + splits.test}
    runtime, fitted = cell.fit.extraction.model.load(), FittedConcepts.of(cell.profile)
    table = fitted.table([text for text in texts + long if text not in held], runtime)
    encoded = runtime.encode_rows(table)
    expected = runtime.vectors(encoded, [2], cell.fit.extraction.pooling)[2]
    assert held and len(cell.fit.texts) > 1 and len(encoded.inputs) > len(table.spans.passages)
    found = np.concatenate(streamed)
    for epoch in np.split(found, 2):
        np.testing.assert_allclose(np.sort(epoch, axis=0), np.sort(expected, axis=0), atol=1e-4)
    assert not np.allclose(*np.split(found, 2), atol=1e-4)


def test_every_stretch_of_the_stream_has_all_parts_of_a_sorted_corpus(tiny_model):
    write_corpus(16)
    texts = planning.run_for(study(tiny_model("bert")), "training_text").concepts.cells[0].fit.texts
    order = StoredTrainingText([x.output for x in texts]).interleaved(np.random.default_rng(0))
    assert len(texts) > 4
    for stretch in np.array_split([str(chunk.path) for chunk in order], 4):
        assert len(set(stretch)) == len(texts)


def test_a_stopped_job_goes_on_and_gives_the_same_dictionary(tiny_model, streamed, monkeypatch):
    write_corpus(8)
    job = planning.run_for(study(tiny_model("bert"), {"epochs": 2}), "sae").concepts.cells[0].fit
    expected, whole = [each.read_bytes() for each in job.outputs], len(streamed)
    for each in job.outputs:
        each.unlink()
    monkeypatch.setattr(streaming, "CHECKPOINT_SECONDS", 0)
    pooled, left = Runtime.pooled, iter(range(whole * 2 // 3))

    def stopping(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return pooled(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Runtime, "pooled", stopping)
        job.run()
    # A kill within safetensors' writer leaves such a file, which is as large as a checkpoint.
    (cut_short := partial_path(job.output) / ".tmpA1b2C3").touch()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Runtime, "pooled", stopping)
        job.run()
    assert not cut_short.exists()
    streamed.clear()
    job.run()
    assert len(streamed) < whole * 2 // 3 and not partial_path(job.output).exists()
    assert [each.read_bytes() for each in job.outputs] == expected


def test_more_latents_than_stored_rows_are_scored_and_indexed(tiny_model):
    write_corpus(6)
    settings = {"words": 200, "index": True, "held_out": {"words": 20}}
    planned = planning.run(study(tiny_model("gpt2"), {"clusters": 512}, **settings))
    cell = planned.concepts.cells[0]
    assert cell.score.output.exists() and len(np.unique(all_codes(cell).indices)) > 200
    assert "which we trained on about" in "".join(map(Path.read_text, Path().rglob("methods.md")))


def test_the_budget_bounds_the_stream_and_layers_share_its_text(tiny_model):
    write_corpus(30)
    planned = planning.plan(study(tiny_model("bert"), {"words": 5000}, layers=[1, 2]))
    first, second = (cell.fit for cell in planned.concepts.cells)
    assert 4000 < first.words < 6500 and first.texts == second.texts


@pytest.mark.parametrize("words", [600, None])
def test_a_budget_within_the_stored_rows_streams_nothing(tiny_model, words):
    write_corpus(3)
    planned = planning.plan(study(tiny_model("bert"), {"words": 600}, words=words))
    assert not (planned.divided or planned.jobs.of(StreamAutoencoder))


def test_a_damaged_shard_of_text_is_refused_by_name(tiny_model, monkeypatch):
    write_corpus(3)
    job = planning.run_for(study(tiny_model("bert")), "sae").concepts.cells[0].fit
    file = job.texts[-1].output
    file.write_bytes(file.read_bytes()[:-100])
    monkeypatch.delattr(SparseAutoencoder, "fit_stream")
    with pytest.raises(InputError, match=f"{file} is damaged"):
        job.run()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sae": {"clusters": 9000}}, "9,000 latents, but streams"),
        ({"phrases": True}, "takes no `phrases`"),
        ({"frequency": {"cap": 5}}, "takes no `frequency`"),
        ({"tagged_only": True}, "takes no `tagged_only`"),
    ],
)
def test_what_cannot_be_streamed_is_refused(tiny_model, settings, message):
    write_corpus(3)
    with pytest.raises(InputError, match=message):
        planning.plan(study(tiny_model("bert"), **settings))
