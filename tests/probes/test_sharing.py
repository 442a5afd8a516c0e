"""A study with concepts and probes on one task and layer gives each text to the model once."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from conceptgrid.activations import jobs, piece_states, row_reader
from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.stored import WORDS_FILE, layer_path, open_layer
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.activations.text_jobs import PieceStates
from conceptgrid.engine.execution.script import run_recorded
from conceptgrid.engine.job import Graph, Job
from conceptgrid.models.planned import PlannedModel
from conceptgrid.models.runtime import Runtime
from conceptgrid.store.arrays import StoredArray
from conceptgrid.store.parquet import read_columns
from tests.chat_models import save_chat_model
from tests.planning import plan
from tests.probes.texts import cat_sentences

SENTENCES = cat_sentences(120)
BOTH_ROLES = {"roles": ["user", "assistant"]}


@pytest.fixture(autouse=True)
def given(tmp_path, monkeypatch):
    """How often each input has gone through a model."""
    monkeypatch.chdir(tmp_path)
    counts, padded = Counter(), Runtime.padded

    def counted(runtime, inputs):
        counts.update(tuple(each.ids) for each in inputs)
        return padded(runtime, inputs)

    monkeypatch.setattr(Runtime, "padded", counted)
    return counts


@pytest.fixture(scope="module")
def model(tiny_model, tmp_path_factory):
    return str(save_chat_model(tiny_model("gpt2"), tmp_path_factory.mktemp("sharing") / "chat"))


def study(model, form="text", probes=None, **concepts):
    rows = []
    for number, (one, other) in enumerate(zip(SENTENCES[::2], SENTENCES[1::2], strict=False)):
        turns = [{"role": "user", "content": one}, {"role": "assistant", "content": other}]
        long = " ".join([one, *random.Random(number).sample(SENTENCES, 5)])
        content = {"text": one, "long": long, "messages": turns}[form]
        rows.append({form.replace("long", "text"): content, "label": "ab"[number % 2]})
    Path("data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {
        "models": {"m": model},
        "tasks": {"t": {"data": "data.jsonl", "near_copies": "ignore"}},
        "concepts": {"layers": [2], "clusters": [2]} | concepts,
        "probes": {"layers": [1, 2], "features": ["mean"], "baselines": []} | (probes or {}),
    }


def without(config, section):
    return {key: value for key, value in config.items() if key != section}


def run(config, *kinds):
    planned = plan(config).jobs
    found = [job for kind in kinds for job in planned.of(kind)]
    for job in Graph(found).of(Job):
        if not job.output.exists():
            run_recorded(job)
    return found


def contents(extractions):
    """The vectors and the counts of pieces in each store."""
    return {
        job.output: (
            np.hstack([open_layer(job.output, layer)[:] for layer in job.layers]),
            read_columns(job.output / WORDS_FILE, "words")[0]["pieces"].to_pylist(),
        )
        for job in extractions
    }


def assert_as_without_probes(config, tolerance=1e-5):
    shared = contents(run(config, Extract))
    shutil.rmtree("results/activations")
    alone = contents(run(without(config, "probes"), Extract))
    assert shared.keys() == alone.keys()
    for path, (vectors, counts) in alone.items():
        np.testing.assert_allclose(shared[path][0], vectors, atol=tolerance)
        assert shared[path][1] == counts


@pytest.mark.parametrize(
    ("form", "concepts"),
    [
        ("text", {}),
        ("text", {"unit": "token"}),
        ("long", {"pooling": ["last"]}),
        ("text", {"layers": [2, 3]}),
        ("messages", BOTH_ROLES | {"layers": [0, 3]}),
        ("messages", {}),
        ("messages", BOTH_ROLES),
        ("messages", BOTH_ROLES | {"unit": "token"}),
    ],
)
def test_each_text_goes_through_the_model_once(model, given, monkeypatch, form, concepts):
    config = study(model, form, **concepts)
    with monkeypatch.context() as patch:
        patch.setattr(PlannedModel, "load", pytest.fail)  # Only the concepts' pass loads it so.
        patch.setattr(piece_states, "PIECES_IN_A_PART", 100)
        states, *extractions = run(config, PieceStates, Extract)
    assert {job.text.excerpt.split for job in extractions} == {"train", "validation", "test"}
    assert set(given.values()) == {1} and len(given) >= len(read_examples(states.examples.output))
    assert_as_without_probes(config)


def test_shards_in_float16_share_the_states_too(model, given, monkeypatch):
    monkeypatch.setattr(jobs, "PART_ROWS", 64)
    monkeypatch.setattr(jobs, "CHUNK_ROWS", 32)
    config = study(model, storage="float16", held_out=False) | {"compute": {"shard_words": 128}}
    _, extraction = run(config, PieceStates, Extract)
    assert len(extraction.shards) > 1 and set(given.values()) == {1}
    assert_as_without_probes(config, tolerance=2e-3)


@pytest.mark.parametrize("features", [{"max_pieces": 12}, {"texts": 30}])
def test_the_model_reads_only_the_texts_that_probes_cut_or_left_out(model, given, features):
    config = study(model, probes={"features": [{"kind": "mean"} | features]})
    run(config, PieceStates)
    for_probes = given.total()
    run(config, Extract)
    assert 0 < given.total() - for_probes < len(SENTENCES) // 2 and set(given.values()) == {1}
    assert_as_without_probes(config)


def test_earlier_turns_are_read_anew_if_the_probes_pass_did_not_keep_them(model):
    config = study(model, "messages", **BOTH_ROLES)
    (alone,) = run(without(config, "concepts"), PieceStates)
    assert [job.output for job in plan(config).jobs.of(PieceStates)] == [alone.output]
    assert_as_without_probes(config)


@pytest.mark.parametrize(
    "concepts",
    [
        {"layers": [2, 3], "words": 30, "held_out": False},
        {"sites": ["mlp"]},
        {"variants": ["untrained"]},
    ],
)
def test_other_states_do_not_wait_for_the_probes(model, concepts):
    planned = plan(study(model, **concepts)).jobs
    assert planned.of(PieceStates) and not Graph(planned.of(Extract)).of(PieceStates)


def test_a_finished_pass_of_the_probes_gets_no_second_one_for_the_concepts_layers(model):
    config = study(model, layers=[2, 3])
    (states,) = run(without(config, "concepts"), PieceStates)
    planned = plan(config).jobs
    assert [job.output for job in planned.of(PieceStates)] == [states.output]
    assert not Graph(planned.of(Extract)).of(PieceStates)


def test_a_removed_store_of_the_probes_is_not_made_again_for_concepts(model):
    config = study(model)
    (states,) = run(config, PieceStates)
    shutil.rmtree(states.output)
    assert not Graph(plan(config).jobs.of(Extract)).of(PieceStates)


def test_an_interrupted_pass_goes_on_to_the_same_states(model, given, monkeypatch):
    monkeypatch.setattr(piece_states, "PIECES_IN_A_PART", 100)
    config, vectors = study(model, "messages", **BOTH_ROLES), Runtime.vectors

    def interrupted(*arguments):
        if given.total() > 40:
            raise KeyboardInterrupt
        return vectors(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Runtime, "vectors", interrupted)
        run(config, PieceStates)
    (job,) = run(config, PieceStates)
    assert given.total() < 1.3 * len(given)

    def stores():
        paths = sorted(job.output.rglob(layer_path(Path(), 2).name))
        return [StoredArray(path, "features")[:].tolist() for path in paths]

    resumed = stores()
    shutil.rmtree(job.output)
    run(config, PieceStates)
    assert len(resumed) == 2 and stores() == resumed


def test_a_long_window_that_spans_parts_of_a_table_is_read_once(model, given, monkeypatch):
    config = without(study(model, "long", held_out=False), "probes")
    expected = contents(run(config, Extract))
    shutil.rmtree("results/activations")
    given.clear()
    for module, name in ((jobs, "PART_ROWS"), (jobs, "CHUNK_ROWS"), (row_reader, "_LONG_WINDOW")):
        monkeypatch.setattr(module, name, 16)
    for path, (vectors, _) in contents(run(config, Extract)).items():
        np.testing.assert_allclose(vectors, expected[path][0], atol=1e-5)
    assert set(given.values()) == {1}
