"""What is fetched from the hub, and that nothing is fetched again."""

import json
import shutil
import subprocess
import sys

import pytest
from safetensors.torch import load_file

from tests.hub import COMMIT, files_of, serving
from tests.models.test_adapters import save_adapter

# The hub's client reads its address at import, so one further process does what it is told.
WORKER = """
import gc, json, sys, warnings
gc.set_threshold(100_000)  # As in a job, whose imports this shortens.
from conceptgrid.engine.config import Compute
from conceptgrid.engine.context import Context
from conceptgrid.errors import InputError
from conceptgrid.models.config import Checkpoint
from conceptgrid.models.encoder import encoder_folder, from_model
from conceptgrid.models.planned import Models

def plan(**entry):
    return Models(Context(True, (0,), 0, Compute()), {}).plan(Checkpoint(**entry))

def use(**entry):
    (model := plan(**entry)).source.download()
    runtime = model.load()
    return float(runtime.vectors(runtime.encode([["a", "cat"]]), [1])[1][-1, 0])

for line in sys.stdin:
    try:
        print(json.dumps(eval(line)), flush=True)
    except InputError as error:
        print(json.dumps(str(error)), flush=True)
gc.freeze()
"""
CODE = """
from transformers import BertConfig, BertModel
class OwnConfig(BertConfig):
    model_type = "own"
class OwnModel(BertModel):
    config_class = OwnConfig
    version = {}
"""


def changed(files, name, **values):
    return files | {name: json.dumps(json.loads(files[name]) | values).encode()}


@pytest.fixture(scope="module")
def hub(tiny_model, tmp_path_factory):
    root, bert = tmp_path_factory.mktemp("hub"), files_of(tiny_model("bert"))
    extras = [
        "model.fp16.safetensors",
        "pytorch_model.bin",
        "onnx/model.json",
        "chat_template.jinja",
    ]
    keys = load_file(tiny_model("bert") / "model.safetensors")
    index = {"metadata": {}, "weight_map": dict.fromkeys(keys, "part-1.safetensors")}
    classes = {"AutoConfig": "lab/code--own.OwnConfig", "AutoModel": "lab/code--own.OwnModel"}
    pooling = {"word_embedding_dimension": 32, "pooling_mode_cls_token": True}
    pooling["pooling_mode_mean_tokens"] = False
    modules = [
        {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for n, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
    ]
    adapter = files_of(save_adapter(tiny_model("bert"), root / "adapter", "AutoModel")[0])
    repositories = {
        "lab/plain": bert | dict.fromkeys(extras, b"other"),
        "lab/older": bert | {"chat_template.jinja": b"{{ messages }}"},
        "lab/sharded": {k.replace("model.safe", "part-1.safe"): v for k, v in bert.items()}
        | {"model.safetensors.index.json": json.dumps(index).encode()},
        "lab/nested": files_of(tiny_model("bert"), "steps/1/")
        | files_of(tiny_model("roberta"), "steps/2/"),
        "lab/bytes": {k: v for k, v in files_of(tiny_model("t5")).items() if "token" not in k}
        | {"tokenizer_config.json": b'{"tokenizer_class": "ByT5Tokenizer"}'},
        "lab/own": changed(bert, "config.json", model_type="own", auto_map=classes),
        ("lab/code", COMMIT): {"own.py": CODE.format(1).encode()},
        "lab/code": {"own.py": CODE.format(2).encode()},
        "lab/adapter": changed(adapter, "adapter_config.json", base_model_name_or_path="lab/plain"),
        "lab/with-config": {"config.json": bert["config.json"]}
        | changed(adapter, "adapter_config.json", base_model_name_or_path="lab/plain"),
        "lab/decoder": files_of(tiny_model("gpt2"))
        | {"additional_chat_templates/default.jinja": b"{{ more }}"},
        "lab/encoder": bert
        | {"modules.json": json.dumps(modules).encode()}
        | {"1_Pooling/config.json": json.dumps(pooling).encode()},
    }
    with (
        pytest.MonkeyPatch.context() as patch,
        serving(repositories, root / "home", patch) as state,
    ):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", WORKER], cwd=root, **pipes) as worker:

            def ask(call):
                state.requests, state.fetched = 0, []
                print(call, file=worker.stdin, flush=True)
                return json.loads(worker.stdout.readline())

            patch.undo()
            state.ask, state.root, state.plain = ask, root, ask("use(name='lab/plain')")
            state.first = state.fetched
            yield state


def forget(hub, name, pattern):
    """As a cache that another program filled."""
    shutil.rmtree(hub.root / "home" / "assets" / "conceptgrid" / f"lab--{name}")
    for path in (hub.root / "home" / "hub" / f"models--lab--{name}").glob(f"snapshots/*/{pattern}"):
        path.unlink()


def test_templates_are_fetched_and_copies_of_the_weights_are_not(hub):
    expected = (
        "chat_template.jinja config.json model.safetensors tokenizer.json tokenizer_config.json"
    )
    assert sorted(hub.first) == expected.split()


@pytest.mark.parametrize(
    "entry",
    [
        "name='lab/sharded'",
        "name='lab/nested', subfolder='steps/1'",
        "name='lab/bytes'",
        "name='lab/own', remote_code=True",
        "name='lab/adapter'",
    ],
)
def test_a_model_that_is_downloaded_needs_no_network(hub, entry):
    first = hub.ask(f"use({entry})")
    assert isinstance(first, float), first
    assert (first == pytest.approx(hub.plain)) == ("bytes" not in entry and "adapter" not in entry)
    assert (hub.ask(f"use({entry})"), hub.requests) == (first, 0)


def test_subfolders_are_different_models(hub):
    call = "plan(name='lab/nested', subfolder='steps/{}').fingerprint"
    assert hub.ask(call.format(1)) != hub.ask(call.format(2))
    assert "its entry's `subfolder`" in hub.ask("use(name='lab/nested')")


def test_code_of_another_repository_stays_at_its_commit(hub, monkeypatch):
    call = "plan(name='lab/own', remote_code=True).load().model.version"
    assert hub.ask(call) == 1
    monkeypatch.setattr(hub, "latest", "d" * 40)
    assert hub.ask(call) == 1


def test_an_older_cache_is_completed_or_else_used_as_it_is(hub, monkeypatch):
    hub.ask("use(name='lab/older')")
    forget(hub, "older", "*.jinja")
    monkeypatch.setattr(hub, "down", True)
    assert hub.ask("use(name='lab/older')") == hub.plain
    monkeypatch.setattr(hub, "down", False)
    assert (
        hub.ask("plan(name='lab/older').load().splitter.tokenizer.chat_template")
        == "{{ messages }}"
    )


def test_an_encoder_never_pools_without_its_list_of_modules(hub, monkeypatch):
    call = "from_model(plan(name='lab/encoder').source)(['a cat'])[0, 0].item()"
    first = hub.ask(call)
    assert first != hub.ask(call.replace("encoder", "sharded"))
    forget(hub, "encoder", "modules.json")
    monkeypatch.setattr(hub, "down", True)
    assert "is not downloaded" in hub.ask(call)
    monkeypatch.setattr(hub, "down", False)
    assert hub.ask(call) == first


def test_an_adapter_with_a_config_beside_it_pins_its_base(hub):
    assert hub.ask("plan(name='lab/with-config').source.base.commit") == COMMIT


def test_a_decoder_is_planned_without_its_weights_and_an_older_pin_is_kept(hub):
    call = "(lambda x: [x.source.start_token, x.fingerprint])(plan(name='lab/decoder'))"
    first = hub.ask(call)
    assert first[0] and sorted(hub.fetched) == ["config.json", "tokenizer.json"]
    (pin,) = (hub.root / "results" / "models").glob("decoder-*.pin.json")
    pinned = json.loads(pin.read_text())
    older = json.dumps({key: pinned[key] for key in ("name", "commit", "family", "shape", "size")})
    pin.write_text(older)
    assert (hub.ask(call), pin.read_text()) == (first, older)
    template = "plan(name='lab/decoder').load().splitter.tokenizer.get_chat_template()"
    assert hub.ask(template) == "{{ more }}"


def test_a_gated_model_is_not_called_misspelt(hub):
    assert "is gated. Accept its terms" in hub.ask("use(name='lab/gated')")
    assert "Check the spelling" in hub.ask("use(name='lab/absent')")
