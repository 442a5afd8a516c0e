import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from conceptgrid.engine.config import Compute
from conceptgrid.engine.context import Context
from conceptgrid.errors import InputError
from conceptgrid.models.config import Checkpoint
from conceptgrid.models.planned import Models
from conceptgrid.models.runtime import Runtime
from tests.models.families import save_family

TASKS = {"AutoModelForCausalLM": "CAUSAL_LM", "AutoModelForSequenceClassification": "SEQ_CLS"}
IDS = torch.tensor([[7, 8, 9, 10]])


def save_adapter(base, folder, kind, seed=0):
    torch.manual_seed(seed)
    settings = {"target_modules": "all-linear", "init_lora_weights": False, "lora_alpha": 4}
    config = peft.LoraConfig(r=2, task_type=TASKS.get(kind), **settings)
    model = peft.get_peft_model(getattr(transformers, kind).from_pretrained(base), config).eval()
    model.save_pretrained(folder)
    return folder, model


def planned(folder, **settings):
    entry = Checkpoint(name=str(folder), **settings)
    return Models(Context(False, (0,), 0, Compute()), {}).plan(entry)


@pytest.fixture
def base(tmp_path):
    save_family("llama", tmp_path / "base")
    return tmp_path / "base"


@pytest.mark.parametrize("kind", [*TASKS, "AutoModel"])
def test_an_adapter_gives_the_states_of_peft(base, tmp_path, kind):
    folder, model = save_adapter(base, tmp_path / "adapter", kind)
    with torch.no_grad():
        expected = model(input_ids=IDS, output_hidden_states=True).hidden_states[2]
    adapter = planned(folder)
    for runtime in (adapter.load(), adapter.load(2), Runtime.writer(adapter.source)):
        np.testing.assert_allclose(runtime.states(IDS, None, [2])[2], expected, atol=1e-4)
    assert (planned(base).load().states(IDS, None, [2])[2] - expected).abs().max() > 0.1


def test_its_fingerprint_covers_the_adapter_and_the_base(base, tmp_path):
    folder, _ = save_adapter(base, tmp_path / "adapter", "AutoModel")
    seen = [planned(base), planned(folder)]
    save_adapter(base, folder, "AutoModel", seed=1)
    seen.append(planned(folder))
    (base / "added_tokens.json").write_text("{}")
    seen.append(planned(folder))
    assert len({each.fingerprint for each in seen}) == 4
    with pytest.raises(InputError, match="base changed after this run began"):
        seen[2].load()


def test_an_adapter_that_is_not_whole_is_refused(base, tmp_path):
    folder, _ = save_adapter(base, tmp_path / "adapter", "AutoModelForCausalLM")
    weights = load_file(folder / "adapter_model.safetensors")
    save_file(dict(list(weights.items())[2:]), folder / "adapter_model.safetensors")
    with pytest.raises(InputError, match="lacks 2 of its weights"):
        planned(folder).load()

    both = shutil.copytree(folder, shutil.copytree(base, tmp_path / "both"), dirs_exist_ok=True)
    with pytest.raises(InputError, match="both a whole model and an adapter"):
        planned(both)

    shutil.rmtree(base)
    with pytest.raises(
        InputError, match=r"needs its base model\. The model folder .* does not exist"
    ):
        planned(folder)
