"""Quantised checkpoints, kernels from the hub, and Mistral's tokenizers."""

import base64
import json
import shutil
from unittest.mock import patch

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Regex, pre_tokenizers
from transformers.integrations.mistral.tokenizer import MistralConverter

from conceptgrid.errors import InputError
from conceptgrid.models.encoder import from_model
from conceptgrid.models.loading.checkpoints import load_model, load_tokenizer, random_model
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources import tekken
from conceptgrid.models.sources.description import describe
from conceptgrid.models.sources.source import ModelSource
from tests.models.families import save_family
from tests.models.test_adapters import planned
from tests.models.test_start import edit

IDS = torch.tensor([[7, 8, 9, 10]])
FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [8, 8]}
GPT4_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def to_fp8(folder, scale_name="weight_scale_inv"):
    """Quantises the folder in blocks of 8 by 8, and returns the model that its files then mean."""
    file, packed, meant = folder / "model.safetensors", {}, {}
    for key, weight in load_file(file).items():
        packed[key] = meant[key] = weight
        if key.endswith("proj.weight"):
            scale = weight.unflatten(0, (-1, 8)).unflatten(2, (-1, 8)).abs().amax((1, 3)) / 400
            spread = scale.repeat_interleave(8, 0).repeat_interleave(8, 1)
            packed[key] = (weight / spread).to(torch.float8_e4m3fn)
            packed[key.removesuffix("weight") + scale_name] = scale
            meant[key] = packed[key].float() * spread
    save_file(meant, file)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, disable_mmap=True)
    save_file(packed, file)
    return model


def assert_reads_as(folder, model, tolerance=1e-4):
    expected, source = model(IDS, output_hidden_states=True), ModelSource(str(folder))
    for layer in (1, 4):
        found = Runtime.load(source, deepest=layer).states(IDS, None, [layer])[layer]
        torch.testing.assert_close(found, expected.hidden_states[layer], atol=tolerance, rtol=0)
    found = Runtime.writer(source).logits(IDS, None)
    torch.testing.assert_close(found, expected.logits, atol=tolerance, rtol=0)


@pytest.mark.parametrize("family", ["llama", "qwen3_moe"])
def test_fp8_weights_are_scaled(tmp_path, family):
    save_family(family, tmp_path)
    model = to_fp8(tmp_path)
    edit(tmp_path / "config.json", quantization_config=FP8)
    assert_reads_as(tmp_path, model)
    assert not hasattr(random_model(ModelSource(str(tmp_path))).config, "quantization_config")


def test_mxfp4_experts_are_unpacked(tmp_path):
    save_family("gpt_oss", tmp_path)
    edit(tmp_path / "config.json", intermediate_size=32)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.from_pretrained(tmp_path)
    ).eval()
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    values, packed = torch.cat([values, -values]), {}
    for key, weight in model.state_dict().items():
        if not key.endswith(("experts.gate_up_proj", "experts.down_proj")):
            packed[key] = weight
            continue
        codes = torch.randint(16, weight.mT.shape)
        weight.copy_(values[codes].mT / 32)
        pairs = (codes[..., ::2] + 16 * codes[..., 1::2]).to(torch.uint8)
        packed[f"{key}_blocks"] = pairs[:, :, None].contiguous()
        packed[f"{key}_scales"] = torch.full((*pairs.shape[:2], 1), 127 - 5, dtype=torch.uint8)
    save_file(packed, tmp_path / "model.safetensors")
    edit(tmp_path / "config.json", quantization_config={"quant_method": "mxfp4"})
    assert_reads_as(tmp_path, model)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (None, "would leave out, such as .*weight_scale"),
        (FP8, "weight_scale"),
        ({"quant_method": "modelopt"}, r"cannot read \(modelopt\)"),
        ({"quant_method": "gptq", "bits": 4}, "cannot load"),
        ({"quant_method": "awq", "bits": 4}, "cannot load"),
    ],
)
def test_weights_that_would_stay_unscaled_are_refused(tmp_path, settings, cause):
    save_family("llama", tmp_path)
    to_fp8(tmp_path, "weight_scale")
    if settings:
        edit(tmp_path / "config.json", quantization_config=settings)
    assert describe(ModelSource(str(tmp_path)))["misread"]
    with pytest.raises(InputError, match=cause):
        planned(tmp_path).load(1)


def test_weights_that_the_config_has_no_place_for_are_refused(tmp_path):
    save_family("qwen3", tmp_path)
    edit(tmp_path / "config.json", model_type="llama")
    with pytest.raises(InputError, match=r"would leave out, such as .*k_norm"):
        load_model(ModelSource(str(tmp_path)))


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_kernel_that_a_config_names_is_not_fetched(tmp_path, key):
    model = save_family("llama", tmp_path)
    edit(tmp_path / "config.json", **{key: "lab/attention"})
    assert_reads_as(tmp_path, model)


@pytest.mark.parametrize("remote_code", [False, True])
def test_a_model_gets_a_kernel_that_it_asks_for_only_with_remote_code(tmp_path, remote_code):
    save_family("rwkv", tmp_path)
    rwkv = "transformers.models.rwkv.modeling_rwkv"
    with (
        patch(f"{rwkv}.is_ninja_available", lambda: True),
        patch(f"{rwkv}.is_torch_cuda_available", lambda: True),
        patch("transformers.integrations.hub_kernels.get_kernel_hub", side_effect=OSError) as fetch,
    ):
        load_model(source := ModelSource(str(tmp_path), remote_code=remote_code))
        random_model(source)
    assert fetch.called is remote_code


def test_a_sentence_encoders_own_module_is_not_run(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("bert"), tmp_path / "encoder")
    (folder / "own.py").write_text("raise SystemExit")
    module = {"idx": 0, "name": "0", "path": "", "type": "own.Module"}
    (folder / "modules.json").write_text(json.dumps([module]))
    with pytest.raises(InputError, match="runs code of its own"):
        from_model(ModelSource(str(folder)))


def save_tekken(folder, merges):
    """A small tekken.json, as the right tokenizer that it means."""
    pieces = [bytes([n]) for n in range(256)] + merges
    vocabulary = [
        {"rank": n, "token_bytes": base64.b64encode(piece).decode(), "token_str": None}
        for n, piece in enumerate(pieces)
    ]
    config = {"pattern": tekken.PATTERN, "default_num_special_tokens": 1000, "version": "v7"}
    config |= {"num_vocab_tokens": len(pieces), "default_vocab_size": 1000 + len(pieces)}
    names = ["<unk>", "<s>", "</s>"]
    special = [{"rank": n, "token_str": x, "is_control": True} for n, x in enumerate(names)]
    file = folder / "tekken.json"
    file.write_text(json.dumps({"config": config, "vocab": vocabulary, "special_tokens": special}))
    return MistralConverter(str(file)).converted()


@pytest.mark.parametrize("is_tekken", [True, False])
def test_only_tekken_gets_its_makers_pattern(tmp_path, is_tekken):
    merges = [b"  ", b" t", b"er", b"Th", b"The", b"'T", b"aB", b"12"]
    core, text = save_tekken(tmp_path, merges if is_tekken else merges[::-1]), "'The aB 12"
    right = core.encode(text, add_special_tokens=False).ids
    core.pre_tokenizer[0] = pre_tokenizers.Split(Regex(GPT4_PATTERN), "isolated")
    as_saved = core.encode(text, add_special_tokens=False).ids
    transformers.PreTrainedTokenizerFast(tokenizer_object=core).save_pretrained(tmp_path)
    transformers.MistralConfig().save_pretrained(tmp_path)
    found = load_tokenizer(source := ModelSource(str(tmp_path)))(text, add_special_tokens=False)
    assert right != as_saved
    assert found["input_ids"] == (right if is_tekken else as_saved)
    assert describe(source)["misread"] is is_tekken
