"""Loading models and tokenizers onto the best device at hand."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any, Literal
from unittest.mock import patch

import torch
import transformers
from safetensors import safe_open
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from conceptgrid.errors import InputError
from conceptgrid.models.devices import placement, warn_if_slow
from conceptgrid.models.loading import kernels, weights
from conceptgrid.models.loading.weights import NoHead
from conceptgrid.models.sources import families, tekken
from conceptgrid.models.sources.adapter_kinds import loads_in_part, require_usable
from conceptgrid.models.sources.files import ADAPTER, CONFIG
from conceptgrid.models.sources.shape import POSITIONS, read_settings, read_shape
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.pieces import Splitter

Head = Literal["causal", "masked", "tagger", "classifier"] | None

# This is the limit of a model that states none of its own.
_LONGEST_INPUT = 8192
_CLASSES = {
    None: "AutoModel",
    "causal": "AutoModelForCausalLM",
    "masked": "AutoModelForMaskedLM",
    "tagger": "AutoModelForTokenClassification",
    "classifier": "AutoModelForSequenceClassification",
}


def load_tokenizer(source: ModelSource) -> PreTrainedTokenizerBase:
    own = (source.folder() / "tokenizer_config.json").exists()  # An adapter need not have one.
    # If mistral-common is installed, transformers would take that, which gives no offsets.
    tokenizer = _from_pretrained(
        "AutoTokenizer", source if own else source.whole(), mistral_format=False
    )
    tekken.mend(tokenizer)
    # Without vocabulary files, transformers makes a tokenizer that knows only its special tokens.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise InputError(f"Model {source.name!r} has no tokenizer files. Save them beside it.")
    return tokenizer


def load_model(
    source: ModelSource, head: Head = None, deepest: int | None = None
) -> PreTrainedModel:
    """Load a model onto its devices, in evaluation mode.

    Without a `head`, an encoder-decoder gives only its encoder. With `deepest`, the blocks beyond
    that layer may be left out.
    """
    model = _load(source, head, deepest, placement(source.gpus))
    warn_if_slow(model.dtype, model.device)
    return encoder_of(model) if head is None else model


def encoder_of(model: PreTrainedModel) -> PreTrainedModel:
    return model.get_encoder() if model.config.is_encoder_decoder else model


def load_trainable(source: ModelSource) -> PreTrainedModel:
    """Load the bare model on the CPU, with any decoder, and with any adapter merged into it."""
    # Adam's steps vanish in 16 bits.
    return _load(replace(source, dtype="float32"), None, None, {}, trainable=True)


def _load(
    source: ModelSource,
    head: Head,
    deepest: int | None,
    settings: dict[str, Any],
    trainable: bool = False,
) -> PreTrainedModel:
    whole, adapter = source.whole(), None
    config = _config(whole)
    weights.prepare_quantised(config, whole.name)
    if whole is not source:
        from conceptgrid.models.loading.adapters import Adapter  # PEFT is slow to import.

        require_usable(about := source.read(ADAPTER), source.name)
        adapter, deepest = Adapter(source), deepest if loads_in_part(about) else None
        if head in ("tagger", "classifier") and adapter.labels:
            _name_labels(config, adapter.labels, source.read(CONFIG).get("id2label") or {})
    kind = _auto_class(source, config, head)
    if head is None and (adapter or weights.quantisation(config)):
        kind = _class_as_saved(source, config)
    settings |= {"dtype": getattr(torch, source.dtype), "output_loading_info": True}
    settings["use_kernels"] = False
    reading = nullcontext() if config.dtype in (None, settings["dtype"]) else _unmapped()
    with _only_blocks(read_shape(whole.config_file()).depth, deepest), reading:
        model, report = _from_pretrained(kind, whole, config=config, **settings)
    weights.require_none_dropped(model, whole.name, report["unexpected_keys"])
    missing = [key for key in report["missing_keys"] if not (adapter and adapter.holds(key))]
    weights.require_none_missing(model, source.name, head, missing)
    if "disk" in getattr(model, "hf_device_map", {}).values():
        raise InputError(
            f"Model {source.name!r} does not fit into {source.gpus} GPUs. Raise its `gpus`, or "
            "give it `dtype: bfloat16`."
        )
    if getattr(model, "is_quantized", False):
        if trainable:
            raise InputError(
                f"Model {whole.name!r} is quantised, so it cannot be tuned. Use the model that it "
                "was made from, or name a checkpoint under its `tuned`."
            )
        if not source.remote_code:
            kernels.keep_hub_kernels_out(model.base_model)
    if adapter:
        with kernels.no_hub_kernels(source.remote_code):
            adapter.put_on(model, head, deepest)
        if trainable:
            adapter.merge(model.eval())
    return (model if head or kind == _CLASSES[None] else model.base_model).eval()


def _name_labels(config: PreTrainedConfig, count: int, named: dict[str, str]) -> None:
    """Name the labels of an adapter's head, which only a config.json beside it can do."""
    config.num_labels = count
    if len(named) == count:
        config.id2label = {int(number): name for number, name in named.items()}


def _class_as_saved(source: ModelSource, config: PreTrainedConfig) -> str:
    """Adapters and quantisers name a decoder's modules from the model with its language head."""
    if not families.is_encoder(config.to_dict()):
        with suppress(NoHead):
            return _auto_class(source, config, "causal")
    return _CLASSES[None]


def _auto_class(source: ModelSource, config: PreTrainedConfig, head: Head) -> str:
    kinds = [_CLASSES[head]]
    if head == "causal" and hasattr(config, "vision_config"):
        kinds.append("AutoModelForImageTextToText")
    if head in ("causal", "masked") and config.is_encoder_decoder:
        raise NoHead(f"The head of {source.name!r} reads its decoder, and only its encoder is run.")
    own = getattr(config, "auto_map", {}) if source.remote_code else {}
    for kind in kinds:
        if (
            head is None
            or kind in own
            or type(config) in getattr(transformers, kind)._model_mapping
        ):
            return kind
    raise NoHead(f"Model {source.name!r} is a {config.model_type}, which has no {head} head.")


def _unmapped() -> AbstractContextManager[Any]:
    """Have weights read one by one. A mapped file would stay in memory beside their conversions.

    transformers does so on Windows, and has no argument for it: `disable_mmap` reads whole files.
    """

    def opened(file: str, **settings: Any) -> Any:
        return safe_open(file, **settings | {"backend": "pread"})

    return patch("transformers.modeling_utils.safe_open", opened, create=True)


@contextmanager
def _only_blocks(depth: int, deepest: int | None) -> Iterator[None]:
    """A model that is built meanwhile ends with the block that takes in layer `deepest`.

    The weights of the others are then never read. Lowering the config's depth would do the same,
    but some models scale their states by it.
    """

    def shorten(_owner: nn.Module, _name: str, part: nn.Module | None) -> None:
        if not (isinstance(part, nn.ModuleList) and len(part) == depth):
            return
        if isinstance(part[-1], transformers.GradientCheckpointingLayer):
            del part[depth if deepest is None else deepest + 1 :]

    with nn.modules.module.register_module_module_registration_hook(shorten):
        yield


def _family(source: ModelSource) -> str:
    return read_settings(source.whole().config_file()).get("model_type", "")


def _config(source: ModelSource) -> PreTrainedConfig:
    families.require_readable(family := _family(source), source.name)
    kernels.use_built_in_code(config := _from_pretrained("AutoConfig", source))
    return config.get_text_config() if family in families.TEXT_PART_ONLY else config


def _from_pretrained(auto_class: str, source: ModelSource, **settings: Any) -> Any:
    folder = source.folder()
    # Its reports of unused heads would bury our log; weights that matter are checked above.
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with kernels.no_hub_kernels(source.remote_code):
            kind = getattr(transformers, auto_class)
            return kind.from_pretrained(folder, **_trust(source), **settings)
    except MemoryError:
        raise
    except torch.OutOfMemoryError:
        raise InputError(
            f"Model {source.name!r} does not fit into the GPU. Give its entry `dtype: bfloat16`, "
            "or more `gpus`."
        ) from None
    except Exception as error:  # Each file format fails with an error type of its own.
        if "trust_remote_code" in str(error):
            raise InputError(
                f"Model {source.name!r} runs code of its own. If you trust it, "
                "set `remote_code: true` in its entry under `models`."
            ) from None
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{auto_class} cannot load {source.name!r}: {cause}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def _trust(source: ModelSource) -> dict[str, Any]:
    pinned = {"code_revision": source.code_commit} if source.code_commit else {}
    return {"trust_remote_code": source.remote_code} | pinned


def splitter_for(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, source: ModelSource
) -> Splitter:
    """Give the tokenizer the model's limit, and the start token that `source` asks for."""
    # Qwen's tokenizer names no start token. Its config has the one that parts documents.
    own = getattr(model.config.get_text_config(), "bos_token_id", None)
    known = [
        each for each in (tokenizer.bos_token_id, own, tokenizer.eos_token_id) if each is not None
    ]
    start = known[0] if known and source.start_token else None
    limit = input_limit(model, tokenizer)
    return Splitter(tokenizer, min(limit, source.context or limit), start, source.plain_start_only)


def input_limit(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> int:
    """Return how many pieces, special tokens included, the model takes at once."""
    config = model.config.get_text_config()
    positions = next(filter(None, (getattr(config, key, None) for key in POSITIONS)), 0)
    if positions <= 0:
        return min(tokenizer.model_max_length, _LONGEST_INPUT)
    for module in model.modules():
        # A position table with a padding row starts counting after that row.
        if (
            isinstance(module, torch.nn.Embedding)
            and module is not model.get_input_embeddings()
            and module.num_embeddings == positions
            and module.padding_idx is not None
        ):
            return min(tokenizer.model_max_length, positions - module.padding_idx - 1)
    return min(tokenizer.model_max_length, positions)


def random_model(source: ModelSource, seed: int = 0) -> PreTrainedModel:
    """Build the architecture as it is before any training."""
    whole = source.whole()
    config = _config(whole)
    for each in (config, config.get_text_config()):
        vars(each).pop("quantization_config", None)
    with torch.random.fork_rng([]), kernels.no_hub_kernels(source.remote_code):
        torch.manual_seed(seed)
        dtype = getattr(torch, source.dtype)
        model = transformers.AutoModel.from_config(config, **_trust(whole), dtype=dtype)
        if whole is not source:  # An adapter may have added tokens.
            rows = max(len(load_tokenizer(source)), len(model.get_input_embeddings().weight))
            model.resize_token_embeddings(rows, mean_resizing=False)
    return model


def load_splitter(source: ModelSource) -> Splitter:
    """Load the tokenizer, and find the model's limit without loading its weights."""
    tokenizer = load_tokenizer(source)
    try:
        with torch.device("meta"):
            model = encoder_of(random_model(source))
    except (InputError, ValueError, RuntimeError):
        model = load_model(source)  # Loading it in earnest works, or says what is wrong.
    return splitter_for(model, tokenizer, source)
