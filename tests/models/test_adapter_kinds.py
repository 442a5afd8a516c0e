"""Each kind of adapter gives PEFT's own states and logits, or is refused with the cause."""

from functools import cache

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest, fingerprint
from conceptgrid.interventions.heads import load_classifier, load_with_head, why_unsupported
from conceptgrid.models.loading.checkpoints import load_splitter, load_trainable, random_model
from conceptgrid.models.loading.kernels import no_hub_kernels
from conceptgrid.models.loading.weights import NoHead
from conceptgrid.models.runtime import Runtime
from tests.models.families import save_family
from tests.models.test_adapters import planned
from tests.models.test_start import edit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

IDS = torch.tensor([[7, 8, 9, 10, 329]])
QV = ["q_proj", "v_proj"]
EXPERTS = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]


def lora(targets=QV, **settings):
    return peft.LoraConfig(r=2, lora_alpha=4, target_modules=targets, **settings)


# Gemma's head is tied to its embeddings, and Llama's is not.
KINDS = {
    "tied head": ("gemma", lambda: lora([*QV, "lm_head"])),
    "head alone": ("gemma", lambda: lora(["lm_head"])),
    "tied embeddings": ("gemma", lambda: lora([*QV, "embed_tokens"])),
    "kept tied": ("gemma", lambda: lora([*QV, "lm_head"], ensure_weight_tying=True)),
    "saved head": ("gemma", lambda: lora(modules_to_save=["lm_head", "norm"])),
    "saved embeddings": ("gemma", lambda: lora(modules_to_save=["embed_tokens"])),
    "tokens": ("gemma", lambda: lora(trainable_token_indices=[8, 9])),
    "experts": ("qwen3_moe", lambda: lora(target_parameters=EXPERTS)),
    "gpt-oss experts": ("gpt_oss", lambda: lora(target_parameters=EXPERTS)),
    "text and images": ("gemma3", lora),
    "last layer": ("llama", lambda: lora(layers_to_transform=[3])),
    "dora": ("llama", lambda: lora(use_dora=True, use_rslora=True)),
    "pissa": ("llama", lambda: lora(init_lora_weights="pissa")),
    "replication": ("llama", lambda: lora(layer_replication=[(0, 3), (1, 4)])),
    "ia3": ("llama", peft.IA3Config),
    "loha": ("llama", lambda: peft.LoHaConfig(r=2, target_modules=QV)),
    "lokr": ("llama", lambda: peft.LoKrConfig(r=2, target_modules=QV)),
    "oft": ("llama", lambda: peft.OFTConfig(oft_block_size=8, target_modules=QV)),
    "vera": ("llama", lambda: peft.VeraConfig(r=4, target_modules=QV)),
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    @cache
    def saved(family):
        save_family(family, folder := tmp_path_factory.mktemp(family))
        return folder

    return saved


def causal(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder)


def trained(model, config, folder):
    """Saves an adapter whose weights have all moved, and returns PEFT's model as it is."""
    torch.manual_seed(0)
    model = peft.get_peft_model(model, config).eval()
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return model


def assert_same(folder, model, ids=IDS, **settings):
    with torch.no_grad():
        expected = model(input_ids=ids, output_hidden_states=True, use_cache=False)
    states, adapter = expected.hidden_states, planned(folder, **settings)
    assert adapter.shape.depth == len(states) - 1
    writer = Runtime.writer(adapter.source)
    torch.testing.assert_close(writer.logits(ids, None), expected.logits, atol=1e-4, rtol=1e-4)
    for runtime, layer in [(writer, 0), (adapter.load(), len(states) - 1), (adapter.load(1), 1)]:
        assert runtime.traits.blocks is not None
        found = runtime.states(ids, None, [layer])[layer]
        torch.testing.assert_close(found, states[layer], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_an_adapter_computes_what_peft_computes(base, tmp_path, kind):
    family, config = KINDS[kind]
    model = trained(causal(base(family)), config(), tmp_path)
    assert (
        model(input_ids=IDS, use_cache=False).logits - causal(base(family))(IDS).logits
    ).abs().max() > 0.01
    assert_same(tmp_path, model)


@pytest.mark.parametrize("kind", ["tied head", "experts", "dora"])
def test_tuning_starts_from_the_adapted_states(base, tmp_path, kind):
    family, config = KINDS[kind]
    model = trained(causal(base(family)), config(), tmp_path / "adapter")
    load_trainable(planned(tmp_path / "adapter").source).save_pretrained(tmp_path / "merged")
    found = transformers.AutoModel.from_pretrained(tmp_path / "merged")(IDS).last_hidden_state
    expected = model(input_ids=IDS, output_hidden_states=True).hidden_states[-1]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_an_older_adapter_on_each_expert_equals_its_sum_with_the_weights(base, tmp_path):
    folder, merged, own = base("mixtral"), load_file(base("mixtral") / "model.safetensors"), {}
    torch.manual_seed(0)
    for key, weight in merged.items():
        if key.endswith((".w1.weight", ".w2.weight", ".w3.weight")):
            a, b = 0.2 * torch.randn(2, weight.shape[1]), 0.2 * torch.randn(len(weight), 2)
            name = f"base_model.model.{key.removesuffix('.weight')}"
            own |= {f"{name}.lora_A.weight": a, f"{name}.lora_B.weight": b}
            merged[key] = weight + 2 * b @ a
    lora(["w1", "w2", "w3"], base_model_name_or_path=str(folder)).save_pretrained(tmp_path / "a")
    save_file(own, tmp_path / "a" / "adapter_model.safetensors")
    causal(folder).config.save_pretrained(tmp_path / "merged")
    save_file(merged, tmp_path / "merged" / "model.safetensors")
    assert own
    assert_same(tmp_path / "a", causal(tmp_path / "merged"))


@pytest.mark.parametrize("family", ["llama", "gemma"])
def test_an_adapter_may_add_tokens(base, tmp_path, family):
    (model := causal(base(family))).resize_token_embeddings(334, mean_resizing=False)
    model = trained(model, lora(modules_to_save=["embed_tokens", "lm_head"]), tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base(family))
    tokenizer.add_tokens([f"<new{n}>" for n in range(334 - len(tokenizer))])
    tokenizer.save_pretrained(tmp_path)
    assert_same(tmp_path, model, torch.tensor([[7, 333, 9]]))
    source = planned(tmp_path).source
    assert (
        load_splitter(source).tokenizer("<new0>")["input_ids"] == tokenizer("<new0>")["input_ids"]
    )
    assert random_model(source).get_input_embeddings().num_embeddings == 334


def test_a_head_gets_no_random_rows_for_added_tokens(base, tmp_path):
    (model := causal(base("llama"))).resize_token_embeddings(334, mean_resizing=False)
    trained(model, lora(modules_to_save=["embed_tokens"]), tmp_path)
    weights = load_file(file := tmp_path / "adapter_model.safetensors")
    save_file({key: each for key, each in weights.items() if "lm_head" not in key}, file)
    with pytest.raises(NoHead, match="adds tokens"):
        Runtime.load(planned(tmp_path).source, "causal")


def test_an_adapter_on_a_4_bit_base(base, tmp_path):
    four = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    with no_hub_kernels():
        transformers.AutoModelForCausalLM.from_pretrained(
            base("llama"), quantization_config=four, device_map="cpu"
        ).save_pretrained(tmp_path / "base")
    transformers.AutoTokenizer.from_pretrained(base("llama")).save_pretrained(tmp_path / "base")
    model = trained(causal(tmp_path / "base"), lora("all-linear"), tmp_path / "adapter")
    assert_same(tmp_path / "adapter", model)
    with pytest.raises(InputError, match="is quantised, so it cannot be tuned"):
        load_trainable(planned(tmp_path / "adapter").source)


@pytest.mark.parametrize(
    ("family", "task"),
    [("llama", "SEQ_CLS"), ("bert", "SEQ_CLS"), ("roberta", "SEQ_CLS"), ("bert", "TOKEN_CLS")],
)
def test_an_adapter_brings_its_classifiers_head(base, tmp_path, family, task):
    kind = f"AutoModelFor{'Sequence' if task == 'SEQ_CLS' else 'Token'}Classification"
    model = getattr(transformers, kind).from_pretrained(base(family), num_labels=3)
    model = trained(model, lora(None, task_type=task), tmp_path)
    source, mask = planned(tmp_path).source, torch.ones_like(IDS)
    expected = model(input_ids=IDS, output_hidden_states=True)
    found = load_classifier(source).logits(IDS, mask)
    torch.testing.assert_close(found.flatten(), expected.logits.flatten())
    states = Runtime.load(source).states(IDS, None, [4])[4]
    torch.testing.assert_close(states, expected.hidden_states[4])


def test_a_head_that_was_partly_random_is_not_used(base, tmp_path):
    """PEFT saves no pooler, and DeBERTa's base has none."""
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained
    trained(classifier(base("deberta-v2")), lora(None, task_type="SEQ_CLS"), tmp_path / "a")
    assert load_with_head(planned(tmp_path / "a").source) is None
    trained(classifier(base("bert"), num_labels=1), lora(None, task_type="SEQ_CLS"), tmp_path / "b")
    assert "gives a number" in why_unsupported(planned(tmp_path / "b").source)


@pytest.mark.parametrize("layer", [None, 1])
def test_no_weight_of_an_adapter_is_dropped(base, tmp_path, layer):
    trained(causal(base("llama")), lora(), tmp_path)
    edit(tmp_path / "adapter_config.json", target_modules=["q_proj"])
    with pytest.raises(InputError, match=r"8 of its weights have no place, such as .*v_proj"):
        planned(tmp_path).load(layer)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"peft_type": "PROMPT_TUNING"}, "virtual tokens"),
        ({"peft_type": "PREFIX_TUNING"}, "virtual tokens"),
        ({"alora_invocation_tokens": [5]}, "activated LoRA"),
    ],
)
def test_an_adapter_that_needs_pefts_own_call_is_refused_in_planning(
    base, tmp_path, settings, cause
):
    lora(base_model_name_or_path=str(base("llama"))).save_pretrained(tmp_path)
    edit(tmp_path / "adapter_config.json", **settings)
    with pytest.raises(InputError, match=cause):
        planned(tmp_path)


@pytest.mark.parametrize(
    ("kind", "reused"),
    [("dora", True), ("tied head", False), ("saved embeddings", False), ("experts", False)],
)
def test_earlier_results_are_reused_only_where_merging_was_right(base, tmp_path, kind, reused):
    family, config = KINDS[kind]
    trained(causal(base(family)), config(), tmp_path)
    own = fingerprint({path.name: file_digest(path) for path in tmp_path.glob("adapter_*")})
    earlier = fingerprint(planned(base(family), start_token=False).fingerprint, own)
    assert (planned(tmp_path, start_token=False).fingerprint == earlier) is reused
