"""Tiny random models with each kind of tokenizer, built without any download."""

import string
from pathlib import Path

TEXT = [
    "the cat sat on the mat and the dog slept by the door",
    "a small kitten purrs while two birds sing in the old tree",
    "she reads a long book , and he writes short letters .",
]
SIZES = {"hidden_size": 32, "num_attention_heads": 2}
LIMIT = 48


def _tokenizer(kind):
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    special = ["<s>", "<pad>", "</s>", "<unk>"]
    letters = list(string.ascii_letters + string.digits + string.punctuation)
    if kind == "wordpiece":
        words = sorted({word for line in TEXT for word in line.split()} - set(letters))
        pieces = special + letters + [f"##{letter}" for letter in letters] + words
        vocabulary = {piece: number for number, piece in enumerate(pieces)}
        core = Tokenizer(models.WordPiece(vocabulary, unk_token="<unk>"))
        core.normalizer = normalizers.BertNormalizer(lowercase=False)
        core.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    else:
        core = Tokenizer(models.BPE(unk_token="<unk>"))
        if kind == "bytes":
            core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
            letters = pre_tokenizers.ByteLevel.alphabet()
        else:  # SentencePiece as Llama 2 has it: a space is put before any text, even a space.
            core.normalizer = normalizers.Sequence(
                [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
            )
            core.pre_tokenizer = pre_tokenizers.Split("▁", "merged_with_next")
        trainer = trainers.BpeTrainer(
            vocab_size=320, special_tokens=special, initial_alphabet=letters, show_progress=False
        )
        core.train_from_iterator(TEXT, trainer)
    template = {"wordpiece": "<s> $A </s>", "bytes": "$A", "sentencepiece": "<s> $A"}[kind]
    core.post_processor = processors.TemplateProcessing(
        single=template, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<s>",
        pad_token="<pad>",
        eos_token="</s>",
        unk_token="<unk>",
    )


# For each architecture: its tokenizer, and what its config needs beside SIZES.
ARCHITECTURES = {
    "bert": ("wordpiece", {"intermediate_size": 64}),
    "roberta": ("wordpiece", {"intermediate_size": 64}),
    "gpt2": ("bytes", {}),
    "llama": ("sentencepiece", {"intermediate_size": 64, "num_key_value_heads": 2}),
    "albert": ("wordpiece", {"intermediate_size": 64, "embedding_size": 16}),  # One shared block.
    "convbert": ("wordpiece", {"intermediate_size": 64, "embedding_size": 32}),  # Feels padding.
    "opt": ("bytes", {"ffn_dim": 64, "word_embed_proj_dim": 32}),  # Has no token classifier.
    "t5": ("wordpiece", {"d_ff": 64, "d_kv": 16, "num_decoder_layers": 1}),  # An encoder-decoder.
    # Its blocks share position embeddings, which they read without calling.
    "deberta-v2": (
        "wordpiece",
        {"intermediate_size": 64, "relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    ),
}


def save_tiny_model(architecture: str, folder: Path, seed: int = 0, depth: int = 3) -> Path:
    import torch
    from transformers import AutoConfig, AutoModel

    kind, settings = ARCHITECTURES[architecture]
    tokenizer = _tokenizer(kind)
    config = AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        max_position_embeddings=LIMIT,
        bos_token_id=0,
        pad_token_id=1,
        eos_token_id=2,
        initializer_range=0.1,
        num_hidden_layers=depth,
        **SIZES,
        **settings,
    )
    torch.manual_seed(seed)
    AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
