import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import accuracy_score, f1_score
from transformers import AutoModel, AutoModelForTokenClassification

import conceptgrid
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.tuning import training as tuning
from conceptgrid.tuning.config import Tuning
from conceptgrid.tuning.tagger import Tagger
from conceptgrid.tuning.task_model import classification_scores
from tests.workflow.project import LEXICON, tagged_sentences


def words(count, seed):
    return Words.of([Sentence(*zip(*s, strict=True)) for s in tagged_sentences(count, seed)])


TRAIN, VALIDATION, TEST = words(80, 0), words(15, 1), words(15, 2)


def tune(base, folder, train=TRAIN, **settings):
    folder.mkdir(exist_ok=True)
    settings = Tuning(**{"epochs": 3, "learning_rate": 0.01, "batch_pieces": 128, **settings})
    return tuning.tune(ModelSource(str(base)), train, VALIDATION, settings, folder)


def accuracy(folder, held_out):
    return Tagger.saved(ModelSource(str(folder))).score(held_out)["accuracy"]


def same_weights(first, second):
    first, second = (load_file(folder / "model.safetensors") for folder in (first, second))
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "llama", "opt", "t5"])
def test_encoders_and_decoders_learn_to_tag(tiny_model, tmp_path, architecture):
    tune(tiny_model(architecture), tmp_path, epochs=4)
    assert accuracy(tmp_path, TEST) > 0.8
    assert AutoModel.from_pretrained(tmp_path).config.label2id.keys() == LEXICON.keys()
    if architecture not in ("opt", "t5"):
        _, report = AutoModelForTokenClassification.from_pretrained(
            tmp_path, output_loading_info=True
        )
        assert not report["missing_keys"]


def test_bfloat16_learns_too_and_stores_float32(tiny_model, tmp_path):
    for precision in ("float32", "bfloat16"):
        tune(tiny_model("bert"), tmp_path / precision, epochs=4, precision=precision)
    assert accuracy(tmp_path / "bfloat16", TEST) > 0.8
    assert not same_weights(tmp_path / "float32", tmp_path / "bfloat16")
    weights = load_file(tmp_path / "bfloat16" / "model.safetensors")
    assert {each.dtype for each in weights.values()} == {torch.float32}


def test_a_new_tagger_starts_from_the_models_weights(tiny_model):
    tagger = Tagger.new(ModelSource(str(tiny_model("roberta"))), ["A", "B"])
    found = tagger.vectors(tagger.encode([["a", "cat"]]), [3], "mean")[3]
    expected = conceptgrid.word_vectors(tiny_model("roberta"), [["a", "cat"]], [3])[3]
    np.testing.assert_array_equal(found, expected)


def test_the_seed_decides_the_weights(tiny_model, tmp_path):
    for name, seed in {"first": 0, "again": 0, "other": 1}.items():
        tune(tiny_model("bert"), tmp_path / name, epochs=1, seed=seed)
    assert same_weights(tmp_path / "first", tmp_path / "again")
    assert not same_weights(tmp_path / "first", tmp_path / "other")


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "deberta-v2", "t5"])
@pytest.mark.parametrize("freeze", [0, 2])
def test_frozen_layers_keep_their_vectors(tiny_model, tmp_path, architecture, freeze):
    tune(tiny_model(architecture), tmp_path, epochs=1, freeze=freeze)
    base, tuned = (
        conceptgrid.word_vectors(model, [["the", "cat"]], [freeze, freeze + 1], start_token=False)
        for model in (tiny_model(architecture), tmp_path)
    )
    np.testing.assert_array_equal(base[freeze], tuned[freeze])
    assert not np.allclose(base[freeze + 1], tuned[freeze + 1], atol=1e-3)


def test_the_best_epoch_is_kept_rather_than_the_last(tiny_model, tmp_path, monkeypatch):
    seen = []

    def first_is_best(gold, predicted):
        seen.append(classification_scores(gold, predicted)["accuracy"])
        return {"accuracy": 1 / len(seen)}

    monkeypatch.setattr("conceptgrid.tuning.tagger.classification_scores", first_is_best)
    assert tune(tiny_model("bert"), tmp_path, learning_rate=0.002)["best_epoch"] == 1
    monkeypatch.undo()
    assert accuracy(tmp_path, VALIDATION) == seen[0] != seen[-1]


def test_an_interrupted_run_ends_like_an_unbroken_one(tiny_model, tmp_path, monkeypatch):
    unbroken = tune(tiny_model("bert"), tmp_path / "unbroken", learning_rate=0.002)
    step, taken = tuning._step, []

    def step_until_interrupted(tagger, run, *rest):
        taken.append(run.step)
        if len(taken) == 10:
            raise KeyboardInterrupt
        step(tagger, run, *rest)

    monkeypatch.setattr(tuning, "_step", step_until_interrupted)
    monkeypatch.setattr(tuning, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        tune(tiny_model("bert"), tmp_path / "broken", learning_rate=0.002)
    assert tune(tiny_model("bert"), tmp_path / "broken", learning_rate=0.002) == unbroken
    assert taken[9:11] == [9, 9]
    assert same_weights(tmp_path / "unbroken", tmp_path / "broken")


def test_long_and_unlabelled_sentences_train(tiny_model, tmp_path):
    long = Sentence(tuple(TRAIN.word), tuple(TRAIN.tag))
    train = Words.of([long, Sentence(("the", "cat"), (None, None))])
    tune(tiny_model("bert"), tmp_path, train, epochs=6, batch_pieces=96)
    assert accuracy(tmp_path, TEST) > 0.8


def test_divergence_names_the_learning_rate(tiny_model, tmp_path):
    with pytest.raises(InputError, match="learning_rate"):
        tune(tiny_model("bert"), tmp_path, learning_rate=1e20)


def test_scores_equal_scikit_learns():
    gold, predicted = list("aabbbccd"), list("abbbeccc")
    assert classification_scores([*gold, None], [*predicted, "a"]) == pytest.approx(
        {
            "words": 8,
            "accuracy": accuracy_score(gold, predicted),
            "f1": f1_score(gold, predicted, labels=list("abcd"), average="macro"),
        }
    )
