"""Word vectors against a plain forward pass over one sentence."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

import conceptgrid
from conceptgrid.errors import InputError
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from tests.tiny_models import ARCHITECTURES, LIMIT

SENTENCES = [
    ["The", "cat", "sat", "on", "the", "mat", "."],
    ["Unbelievably", ",", "she", "wasn't", "in", "New York", "!"],
    ["Yes"],
    ["a", "small", "kitten", "purrs", "while", "two", "birds", "sing", "3,500.25", "songs"],
]
# Each with whether its tokenizer needs the first word's space spelled out.
REAL_MODELS = {
    "google-bert/bert-base-cased": False,
    "FacebookAI/roberta-base": True,
    "FacebookAI/xlm-roberta-base": False,
    "openai-community/gpt2": True,
    "HuggingFaceTB/SmolLM2-135M": True,
}
POOL = {"mean": lambda s: s.mean(0), "first": lambda s: s[0], "last": lambda s: s[-1]}


def plain_vectors(model, tokenizer, sentence, leading_space, pooling="mean"):
    """(layers, words, width). Encodes the running text, and finds the words by their offsets."""
    text = " " * leading_space + " ".join(sentence)
    encoding = tokenizer(text, return_offsets_mapping=True, return_special_tokens_mask=True)
    with torch.no_grad():
        ids = torch.tensor([encoding["input_ids"]])
        states = torch.cat(model(ids, output_hidden_states=True).hidden_states)
    ends = np.cumsum([len(word) + 1 for word in sentence]) - 1 + leading_space
    owners = np.searchsorted(ends, [start for start, _ in encoding["offset_mapping"]], "right")
    owners[np.array(encoding["special_tokens_mask"], bool)] = -1
    words = [POOL[pooling](states[:, owners == n].transpose(0, 1)) for n in range(len(sentence))]
    return torch.stack(words, 1).numpy()


def assert_close(found, expected):
    # Row by row, since GPT-2's first position is far larger than the rest.
    error = np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert error.max() < 1e-4


def vectors(loaded, sentences, layer, pooling="mean"):
    return loaded.vectors(loaded.encode(sentences), [layer], pooling)[layer]


@pytest.mark.parametrize("name", REAL_MODELS)
def test_real_models_equal_a_plain_pass(name):
    source = ModelSource(name)
    model = AutoModel.from_pretrained(source.folder(), dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(source.folder())
    expected = np.concatenate(
        [plain_vectors(model, tokenizer, s, REAL_MODELS[name]) for s in SENTENCES], axis=1
    )
    found = conceptgrid.word_vectors(name, SENTENCES, range(len(expected)), start_token=False)
    for layer, values in found.items():
        assert values.dtype == np.float32
        assert_close(values, expected[layer])

    loaded = Runtime(model, tokenizer)
    assert loaded.traits.blocks is not None
    assert loaded.traits.ignores_padding
    assert_close(vectors(loaded, SENTENCES, 2), expected[2])

    odd = ["a", "\u200b", "", " ", "\x00", "🐈", "猫", *tokenizer.all_special_tokens, "cat"]
    encoded = loaded.encode([odd])
    assert len(encoded.counts) == len(odd)
    assert encoded.counts.min() >= 1
    assert encoded.counts[-len(tokenizer.all_special_tokens) - 1 : -1].min() > 1
    assert np.isfinite(loaded.vectors(encoded, [1], "mean")[1]).all()

    longest = max(len(w.ids) for w in loaded.encode([["cat"] * 9000]).inputs)
    assert longest == min(tokenizer.model_max_length, model.config.max_position_embeddings)


@pytest.mark.parametrize("pooling", POOL)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_batches_equal_one_sentence_at_a_time(tiny_model, architecture, pooling):
    folder = tiny_model(architecture)
    model, tokenizer = (
        AutoModel.from_pretrained(folder).eval(),
        AutoTokenizer.from_pretrained(folder),
    )
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    space = ARCHITECTURES[architecture][0] == "bytes"
    expected = np.concatenate(
        [plain_vectors(model, tokenizer, s, space, pooling) for s in SENTENCES], axis=1
    )
    found = conceptgrid.word_vectors(folder, SENTENCES, [0, 2, -1], pooling, start_token=False)
    assert list(found) == [0, 2, -1]
    for layer, values in found.items():
        assert_close(values, expected[layer])


@pytest.mark.parametrize("architecture", ["bert", "roberta", "gpt2", "llama"])
@pytest.mark.parametrize("length", [LIMIT - 4, LIMIT - 2, LIMIT - 1, LIMIT, LIMIT + 1, 333])
def test_each_word_of_a_long_sentence_keeps_its_row(tiny_model, architecture, length):
    loaded = Runtime.load(ModelSource(str(tiny_model(architecture))))
    # With positions zeroed, layer 0 depends on the word alone and so tells which word a row is.
    for module in loaded.model.modules():
        if isinstance(module, torch.nn.Embedding) and module.num_embeddings == LIMIT:
            module.weight.data.zero_()
    types = ["the", "cat", "a", "and", "x" * 70]
    alone = vectors(loaded, [[word] for word in types], 0)
    chosen = np.random.default_rng(length).choice(4, length)
    chosen[length // 2] = 4 if length > 100 else 0
    found = vectors(loaded, [["a"], [types[n] for n in chosen], [], ["cat"]], 0)
    assert_close(found, alone[[2, *chosen, 1]])


@pytest.mark.parametrize(("architecture", "after"), [("bert", 11), ("gpt2", 0)])
def test_windows_give_every_piece_context(tiny_model, architecture, after):
    loaded = Runtime.load(ModelSource(str(tiny_model(architecture))))
    first, *inner, _ = loaded.encode([["the"] * 300]).inputs
    assert len(first.ids) == LIMIT
    for window in inner:
        assert window.positions[0] >= 11
        assert len(window.ids) - (window.positions[-1] + 1) >= after


def test_a_dropped_word_is_the_unknown_token(tiny_model):
    loaded = Runtime.load(ModelSource(str(tiny_model("bert"))))
    (window,) = loaded.encode([["\u200b"]]).inputs
    assert loaded.splitter.tokenizer.convert_ids_to_tokens(window.ids) == ["<s>", "<unk>", "</s>"]


def test_the_pass_stops_at_the_highest_layer(tiny_model):
    loaded = Runtime.load(ModelSource(str(tiny_model("bert"))))
    ran = []
    for number, block in enumerate(loaded.traits.blocks):
        block.register_forward_hook(lambda *_, number=number: ran.append(number))
    loaded.vectors(loaded.encode(SENTENCES[:1]), [0, 1, 2], "mean")
    assert ran == [0, 1]


def test_no_sentences_give_no_rows(tiny_model):
    assert conceptgrid.word_vectors(tiny_model("bert"), [], [1])[1].shape == (0, 32)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["the cat"], [0]), "not a list of words"),
        ((SENTENCES, [4]), "no layer 4"),
        ((SENTENCES, [-5]), "no layer -5"),
        ((SENTENCES, []), "at least one layer"),
        ((SENTENCES, ["half"]), "no layer 'half'"),
        ((SENTENCES, ["150%"]), "no layer 5"),
        ((SENTENCES, [[1]]), r"no layer \[1\]"),
        ((SENTENCES, [True]), "no layer True"),
        ((SENTENCES, None), "no layer None"),
        ((None, [0]), "lists of words"),
        ((SENTENCES, [0], "max"), "Unknown pooling 'max'"),
        (([], [0], "max"), "Unknown pooling 'max'"),
        ((SENTENCES, [0], "mean", "no"), "start_token is 'no'"),
    ],
)
def test_bad_arguments(tiny_model, arguments, message):
    with pytest.raises(InputError, match=message):
        conceptgrid.word_vectors(tiny_model("bert"), *arguments)


@pytest.mark.parametrize(
    ("layers", "numbers"),
    [
        (["50%", -1, 2], {"50%": 2, -1: 3, 2: 2}),
        ("100%", {"100%": 3}),
        (np.array([1, -1]), {1: 1, -1: 3}),
        (torch.tensor([1]), {1: 1}),
    ],
)
def test_layers_key_the_result_as_they_are_given(tiny_model, layers, numbers):
    every = conceptgrid.word_vectors(tiny_model("bert"), SENTENCES, "all")
    found = conceptgrid.word_vectors(tiny_model("bert"), SENTENCES, layers)
    assert (list(every), list(found)) == ([0, 1, 2, 3], list(numbers))
    for layer, number in numbers.items():
        np.testing.assert_array_equal(found[layer], every[number])


def test_sentences_may_be_iterators(tiny_model):
    sentences = iter([map(str.lower, ["A", "Cat"]), ["the"]])
    assert len(conceptgrid.word_vectors(tiny_model("bert"), sentences, [1])[1]) == 3
