"""Text, vectors and models that are made on the spot, so that nothing has to be fetched."""

import string
from functools import cache

import numpy as np
import torch
import transformers
from scipy import sparse
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from conceptgrid.corpus.records import Sentence, Within
from conceptgrid.corpus.words.table import Words
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource


@cache
def _lexicon():
    rng = np.random.default_rng(0)
    letters = rng.choice(list(string.ascii_lowercase), (20_000, 9)).tolist()
    return np.array(["".join(each[: 2 + n % 8]) for n, each in enumerate(letters)], object)


def documents(words, usual, seed=0):
    """Draw texts of made-up words by Zipf's law. Each has from a half to 1.5 times `usual`."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, len(_lexicon()) + 1)
    drawn = rng.choice(_lexicon(), words, p=shares / shares.sum())
    cuts = np.cumsum(rng.integers(usual // 2, 3 * usual // 2, 2 * words // usual + 1))
    return [" ".join(each) for each in np.split(drawn, cuts[cuts < words])]


def table_of(texts):
    """Make the table of words that reading these texts would give."""

    def record(text):
        words = tuple(text.split())
        return Sentence(words, (), text, within=Within(text, ((0, len(words)),)))

    return Words.of([record(text) for text in texts], tagged=False)


def random_llama(width, depth, vocabulary, dtype, device):
    """Make a model with the proportions of Llama 3 8B, straight on the device."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    settings = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "show_progress": False}
    trainer = trainers.BpeTrainer(vocab_size=vocabulary, special_tokens=["<pad>"], **settings)
    core.train_from_iterator(documents(10 * vocabulary, 100), trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>")
    heads = max(4, width // 128)
    config = transformers.LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        intermediate_size=7 * width // 2,
        num_hidden_layers=depth,
        num_attention_heads=heads,
        num_key_value_heads=heads // 4,
        max_position_embeddings=2048,
    )
    torch.manual_seed(0)
    with device:
        model = transformers.AutoModel.from_config(config, dtype=getattr(torch, dtype))
    return Runtime(model.eval(), tokenizer, ModelSource("random", dtype=dtype))


def mixtures(rows, width, features, seed=0):
    """Draw (rows, width) vectors. Each is a strong feature, seven weak ones and some noise."""
    directions = np.random.default_rng(0).standard_normal((features, width), np.float32)
    rng = np.random.default_rng([1, seed])
    strengths = rng.uniform(0.5, 1, (rows, 8)).astype(np.float32) * np.float32([3] + 7 * [1])
    parts = (strengths.ravel(), rng.integers(features, size=8 * rows), 8 * np.arange(rows + 1))
    vectors = sparse.csr_array(parts, (rows, features)) @ directions
    vectors += rng.random((rows, width), np.float32)
    return vectors
