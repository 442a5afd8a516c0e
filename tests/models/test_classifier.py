import random

import numpy as np
import pytest
import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    XLNetConfig,
    XLNetForSequenceClassification,
)

from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.tuning.config import Tuning
from conceptgrid.tuning.texts import TextTagger
from conceptgrid.tuning.training import tune
from tests.workflow.project import LEXICON


def texts(count, seed, shuffled=False):
    rng, found = random.Random(seed), []
    for number in range(count):
        label = ["NOUN", "VERB"][number % 2]
        words = ("the", *rng.choices(LEXICON[label].split(), k=rng.randint(2, 6)))
        label = rng.choice(["NOUN", "VERB"]) if shuffled else label
        found.append(Sentence(words, (label,) * len(words)))
    return Words.of(found)


def tuned(base, folder, shuffled=False):
    settings = Tuning(epochs=4, learning_rate=0.003, batch_pieces=96)
    train, validation = texts(120, 0, shuffled), texts(20, 1, shuffled)
    tune(ModelSource(str(base)), train, validation, settings, folder, TextTagger)
    return TextTagger.saved(ModelSource(str(folder)))


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "t5"])
def test_encoders_and_decoders_learn_to_classify(tiny_model, tmp_path, architecture):
    assert tuned(tiny_model(architecture), tmp_path).score(texts(60, 2))["accuracy"] > 0.9


def test_shuffled_labels_teach_nothing(tiny_model, tmp_path):
    assert tuned(tiny_model("bert"), tmp_path, shuffled=True).score(texts(60, 2))["accuracy"] < 0.8


def test_transformers_loads_it_and_agrees(tiny_model, tmp_path):
    ours = tuned(tiny_model("bert"), tmp_path)
    theirs = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    inputs = AutoTokenizer.from_pretrained(tmp_path)("the cat sat", return_tensors="pt")
    with torch.no_grad():
        found = ours.mean_logits([["the", "cat", "sat"]])
        np.testing.assert_allclose(found, theirs(**inputs).logits, atol=1e-5)


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "llama", "t5"])
def test_a_text_s_logits_ignore_its_batch_and_may_span_windows(tiny_model, architecture):
    classifier = TextTagger.new(ModelSource(str(tiny_model(architecture))), ["a", "b", "c"])
    sentences = [["cat", "!"], ["the", "cat", "sat"], ["the", "old", "dog"] * 100]
    with torch.no_grad():
        alone = np.concatenate([classifier.mean_logits([each]) for each in sentences])
        np.testing.assert_allclose(classifier.mean_logits(sentences), alone, atol=1e-5)
    assert alone.shape == (3, 3)


def test_a_head_that_reads_the_last_position_gets_no_padding(tiny_model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model("bert"))
    config = XLNetConfig(vocab_size=len(tokenizer), d_model=32, n_layer=2, n_head=2, d_inner=64)
    classifier = TextTagger(XLNetForSequenceClassification(config).eval(), tokenizer)
    sentences = [["cat"], ["the", "cat", "sat"]]
    with torch.no_grad():
        together, alone = classifier.mean_logits(sentences), classifier.mean_logits(sentences[:1])
    np.testing.assert_allclose(together[0], alone[0], atol=1e-5)
