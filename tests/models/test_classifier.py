import json
import random
import shutil

import numpy as np
import pytest
import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    XLNetConfig,
    XLNetForSequenceClassification,
)

from conceptgrid.corpus.content import Conversation, Pair
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.tuning import training
from conceptgrid.tuning.classifier import TextClassifier
from conceptgrid.tuning.config import Tuning
from conceptgrid.tuning.jobs import Tune, _hold_out
from conceptgrid.tuning.training import tune
from tests.chat_models import TEMPLATE, save_chat_model
from tests.passage_tables import table
from tests.planning import plan
from tests.tiny_models import LIMIT
from tests.workflow.project import LEXICON

CHAT = Conversation.of(
    ("user", "Hi!"), ("assistant", "Yes?"), ("user", "Who?"), ("assistant", "I.")
)
LONG = "the old dog " * 40 + "and a cat"


def texts(count, seed, shuffled=False):
    rng, found = random.Random(seed), []
    for number in range(count):
        label = ["NOUN", "VERB"][number % 2]
        words = ("the", *rng.choices(LEXICON[label].split(), k=rng.randint(2, 6)))
        label = rng.choice(["NOUN", "VERB"]) if shuffled else label
        found.append((" ".join(words), label))
    return table(*zip(*found, strict=True))


def tuned(base, folder, shuffled=False):
    settings = Tuning(epochs=4, learning_rate=0.003, batch_pieces=96)
    train, validation = texts(120, 0, shuffled), texts(20, 1, shuffled)
    tune(ModelSource(str(base)), train, validation, settings, folder, TextClassifier)
    return TextClassifier.saved(ModelSource(str(folder)))


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "t5"])
def test_encoders_and_decoders_learn_to_classify(tiny_model, tmp_path, architecture):
    assert tuned(tiny_model(architecture), tmp_path).score(texts(60, 2))["accuracy"] > 0.9


def test_shuffled_labels_teach_nothing(tiny_model, tmp_path):
    assert tuned(tiny_model("bert"), tmp_path, shuffled=True).score(texts(60, 2))["accuracy"] < 0.8


def with_token_types(body, folder):
    from tokenizers.processors import TemplateProcessing

    names = ["input_ids", "token_type_ids", "attention_mask"]
    tokenizer = AutoTokenizer.from_pretrained(
        shutil.copytree(body, folder), model_input_names=names
    )
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B:1 </s>:1", [("<s>", 0), ("</s>", 2)]
    )
    tokenizer.save_pretrained(folder)
    return folder


def padding_with_end_of_turn(body, folder):
    save_chat_model(body, folder)
    AutoTokenizer.from_pretrained(folder, pad_token="</s>").save_pretrained(folder)
    return folder


def plain_inputs(tokenizer, content):
    if isinstance(content, Conversation):
        messages, prompt = content.to_json()["messages"], content.form == "prompt"
        return tokenizer.apply_chat_template(messages, add_generation_prompt=prompt)
    return (
        tokenizer(content) if isinstance(content, str) else tokenizer(content.first, content.second)
    )


@pytest.mark.parametrize(
    ("architecture", "prepare", "contents"),
    [
        ("bert", None, ["The cat didn't sit.", "A dog!"]),
        ("gpt2", None, ["The cat didn't sit.", "A dog!"]),
        ("gpt2", None, [Pair("the cat sat.", "a dog"), Pair("she reads", "he")]),
        ("bert", with_token_types, [Pair("the cat sat.", "a dog"), Pair("she reads", "he")]),
        ("gpt2", padding_with_end_of_turn, [CHAT, Conversation.of(*CHAT.turns[:2])]),
        ("gpt2", save_chat_model, [Conversation.of(("user", x)) for x in ("the cat", "he")]),
    ],
)
def test_plain_transformers_gives_the_logits_that_we_score(
    tiny_model, tmp_path, architecture, prepare, contents
):
    base, folder, words = tiny_model(architecture), tmp_path / "tuned", table(contents)
    base = prepare(base, tmp_path / "base") if prepare else base
    source = ModelSource(str(base), start_token=architecture == "gpt2")
    folder.mkdir()
    tune(source, words, words, Tuning(epochs=1), folder, TextClassifier)
    before = TextClassifier.new(source, ["a", "b"])
    trained_on = [each.inputs[0] for each in before.examples(words, np.zeros(len(words), int))]
    theirs = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    inputs = [plain_inputs(tokenizer, each) for each in contents]
    assert [(x.ids, x.types) for x in trained_on] == [
        (x["input_ids"], x.get("token_type_ids")) for x in inputs
    ]
    assert all(each.ids[-1] != theirs.config.pad_token_id for each in trained_on)
    with torch.no_grad():
        expected = theirs(**tokenizer.pad(inputs, return_tensors="pt")).logits
    ours = TextClassifier.saved(source.renamed(str(folder)))
    np.testing.assert_allclose(ours.text_logits(words), expected, atol=1e-5)


@pytest.mark.parametrize("padding", [None, 1, 2])
def test_a_decoder_from_elsewhere_reads_the_token_that_its_config_says(
    tiny_model, tmp_path, padding
):
    padding_with_end_of_turn(tiny_model("gpt2"), folder := tmp_path / "reward")
    theirs = AutoModelForSequenceClassification.from_pretrained(folder, pad_token_id=padding)
    theirs.save_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chats = [CHAT, Conversation.of(*CHAT.turns[:2])]
    with torch.no_grad():
        ids = [torch.tensor([plain_inputs(tokenizer, each)["input_ids"]]) for each in chats]
        expected = torch.cat([theirs(each).logits for each in ids])
    found = TextClassifier.saved(ModelSource(str(folder))).text_logits(table(chats))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_long_text_has_the_gradient_of_the_loss_on_its_mean_logits(tiny_model, monkeypatch):
    classifier = TextClassifier.new(ModelSource(str(tiny_model("llama"))), ["a", "b"])
    words = table([LONG, "a cat"])
    long, short = classifier.examples(words, words.sentence)
    assert len(long.inputs) > 2 and max(len(each.ids) for each in long.inputs) == LIMIT
    means = [classifier.logits(*classifier.padded(x.inputs)).mean(0) for x in (long, short)]
    np.testing.assert_allclose(classifier.text_logits(words), torch.cat(means).detach(), atol=1e-5)
    loss = torch.nn.functional.cross_entropy(torch.cat(means), torch.tensor([0, 1]))
    expected, found = torch.autograd.grad(loss, list(classifier.model.parameters())), []
    monkeypatch.setattr(
        "torch.nn.utils.clip_grad_norm_", lambda weights, _: found.extend(x.grad for x in weights)
    )
    settings = Tuning(batch_pieces=LIMIT)
    training._step(classifier, training._start(classifier), [long, short], 0.0, settings)
    torch.testing.assert_close(found, list(expected), atol=1e-5, rtol=1e-3)


def test_a_budget_leaves_out_windows_in_training_but_never_in_scoring(tiny_model):
    classifier = TextClassifier.new(ModelSource(str(tiny_model("bert"))), ["a", "b"])
    words = table([LONG, "the cat sat on the mat"])
    some = words.take(np.flatnonzero(words.position < 3))
    whole, part = (classifier.examples(each, each.sentence) for each in (words, some))
    assert [x.ids for x in part[0].inputs] == [whole[0].inputs[0].ids]
    assert part[1].inputs[0].ids == whole[1].inputs[0].ids
    np.testing.assert_array_equal(classifier.text_logits(some), classifier.text_logits(words))


def test_no_text_is_both_trained_on_and_held_out():
    train, validation = _hold_out(texts(60, 0), 0)
    assert len(validation) and not set(train.sentence) & set(validation.sentence)


def test_another_template_tunes_again(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_chat_model(tiny_model("gpt2"), tmp_path / "chat")
    rows = ({"ask": f"why {n}", "reply": f"cat {n}", "label": "ab"[n % 2]} for n in range(40))
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    task = {"data": "t.jsonl", "text": {"user": "ask", "assistant": "reply"}, "labels": "label"}
    concepts = {"variants": "tuned", "layers": 1, "clusters": 2}
    config = {"models": {"m": "chat"}, "tasks": {"t": task}, "concepts": concepts}
    (before,) = plan(config).jobs.of(Tune)
    (tmp_path / "chat/chat_template.jinja").write_text(TEMPLATE.replace("a cat", "a dog"))
    (after,) = plan(config).jobs.of(Tune)
    assert before.base.fingerprint == after.base.fingerprint and before.name != after.name


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "llama", "t5"])
def test_a_text_s_logits_ignore_its_batch_and_may_span_windows(tiny_model, architecture):
    classifier = TextClassifier.new(ModelSource(str(tiny_model(architecture))), ["a", "b", "c"])
    contents = ["cat!", "the cat sat", LONG]
    alone = np.concatenate([classifier.text_logits(table([each])) for each in contents])
    np.testing.assert_allclose(classifier.text_logits(table(contents)), alone, atol=1e-5)
    assert alone.shape == (3, 3)


def test_a_head_that_reads_the_last_position_gets_no_padding(tiny_model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model("bert"))
    config = XLNetConfig(vocab_size=len(tokenizer), d_model=32, n_layer=2, n_head=2, d_inner=64)
    classifier = TextClassifier(XLNetForSequenceClassification(config).eval(), tokenizer)
    together = classifier.text_logits(table(["cat", "the cat sat"]))
    alone = classifier.text_logits(table(["cat"]))
    np.testing.assert_allclose(together[0], alone[0], atol=1e-5)
