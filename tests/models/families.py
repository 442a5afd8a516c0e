"""A tiny model of each family in docs/reference/models.md."""

from tests.tiny_models import LIMIT, _tokenizer

DEPTH = 4
_GATED = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 16}
_PLAIN = {"intermediate_size": 128}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 24}
_SPACE = {"state_size": 4}
_TEXT = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": DEPTH, "vocab_size": 330}
_IMAGES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
_IMAGES |= {"intermediate_size": 16, "image_size": 16, "patch_size": 8}
_SLIDING = {"layer_types": ["sliding_attention", "full_attention"] * 2, "sliding_window": 4}
_STREAMS = {"vocab_size_per_layer_input": 330, "hidden_size_per_layer_input": 4, "laurel_rank": 4}
_STREAMS |= {"num_kv_shared_layers": 2, "activation_sparsity_pattern": [0.0] * DEPTH} | _SLIDING

ENCODERS = {
    "albert": _PLAIN | {"embedding_size": 16},
    "bert": _PLAIN,
    "convbert": _PLAIN | {"embedding_size": 32},
    "deberta-v2": _PLAIN | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    "distilbert": {"hidden_dim": 128},
    "electra": _PLAIN | {"embedding_size": 16},
    "modernbert": {"intermediate_size": 48, "cls_token_id": 0, "sep_token_id": 2},
    "mpnet": _PLAIN,
    "roberta": _PLAIN,
    "xlm-roberta": _PLAIN,
    "xlnet": {"d_inner": 128, "d_head": 16, "max_position_embeddings": None},
    "bart": {"encoder_ffn_dim": 128, "decoder_ffn_dim": 128, "decoder_layers": DEPTH},
    "t5": {"d_ff": 128, "d_kv": 16},
    "t5gemma": {"encoder": _TEXT | _GATED, "decoder": _TEXT | _GATED},
}
DECODERS = {
    "bloom": {},
    "cohere": {"intermediate_size": 48},
    "deepseek_v3": _EXPERTS
    | {"intermediate_size": 48, "num_key_value_heads": 2, "first_k_dense_replace": 1}
    | {"n_routed_experts": 8, "n_group": 1, "topk_group": 1, "kv_lora_rank": 16, "q_lora_rank": 16}
    | {"qk_rope_head_dim": 8, "qk_nope_head_dim": 8, "v_head_dim": 16},
    "falcon": {},
    "falcon_mamba": _SPACE,
    "gemma": _GATED,
    "gemma2": _GATED | _SLIDING,
    "gemma3": {"text_config": _TEXT | _GATED | _SLIDING, "vision_config": _IMAGES}
    | {"mm_tokens_per_image": 4},
    "gemma3n_text": _GATED | _STREAMS,
    "gpt2": {},
    "gpt_neox": _PLAIN,
    "gpt_oss": _GATED | {"num_local_experts": 8, "num_experts_per_tok": 2},
    "gptj": {"rotary_dim": 8},
    "granite": _GATED | {"residual_multiplier": 0.5},
    "llama": _GATED,
    "mamba": _SPACE,
    "mamba2": _SPACE | {"num_heads": 4, "head_dim": 16, "n_groups": 1, "chunk_size": 8},
    "mistral": _GATED,
    "mistral3": {"text_config": _TEXT | _GATED, "vision_config": _IMAGES | {"head_dim": 8}},
    "mixtral": _GATED | {"num_local_experts": 8},
    "mpt": {"max_seq_len": LIMIT, "max_position_embeddings": None},
    "olmo2": _GATED,
    "opt": {"ffn_dim": 128, "word_embed_proj_dim": 32},
    "phi": _PLAIN,
    "phi3": _GATED,
    "qwen2": _GATED,
    "qwen3": _GATED,
    "qwen3_moe": _GATED | _EXPERTS | {"num_experts": 32},
    "rwkv": {"attention_hidden_size": 32, "intermediate_size": 128},
    "smollm3": _GATED,
}
FAMILIES = ENCODERS | DECODERS


def config_of(family, depth=DEPTH):
    from transformers import AutoConfig

    own = FAMILIES[family]
    settings = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "initializer_range": 0.1}
    if not {"text_config", "encoder"} & set(own):
        settings |= _TEXT | {"max_position_embeddings": LIMIT, "num_hidden_layers": depth}
    settings |= {"decoder_attention_heads": 2} if family == "bart" else {}
    settings |= {"vocab_size": 330} if family == "t5gemma" else {}
    return AutoConfig.for_model(
        family, **{k: v for k, v in (settings | own).items() if v is not None}
    )


def save_family(family, folder, depth=DEPTH):
    """A decoder with its language head, as such models are published. Plain ones take a `depth`."""
    import torch
    import transformers

    config, kind = config_of(family, depth), transformers.AutoModel
    if family in DECODERS:
        images = "vision_config" in DECODERS[family]
        kind = getattr(
            transformers, "AutoModelForImageTextToText" if images else "AutoModelForCausalLM"
        )
    torch.manual_seed(0)
    model = kind.from_config(config).eval()
    for name, weight in model.named_parameters():  # Some start at zero, which would hide a fault.
        if (weight.ndim > 1 and not weight.any()) or "correct_output_scale" in name:
            weight.data.normal_(std=0.1)
    model.save_pretrained(folder)
    _tokenizer("bytes" if family in DECODERS else "wordpiece").save_pretrained(folder)
    return model
