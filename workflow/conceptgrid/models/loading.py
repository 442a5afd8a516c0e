"""Loading models and tokenizers onto the best device at hand."""

from typing import Any, Literal

import torch
import transformers

from conceptgrid.errors import InputError
from conceptgrid.models.pieces import Splitter
from conceptgrid.models.source import ModelSource

Head = Literal["causal", "masked", "tagger", "classifier"] | None

# For models that state no limit of their own.
_LONGEST_INPUT = 8192
_CLASSES = {
    None: "AutoModel",
    "causal": "AutoModelForCausalLM",
    "masked": "AutoModelForMaskedLM",
    "tagger": "AutoModelForTokenClassification",
    "classifier": "AutoModelForSequenceClassification",
}


def pick_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def load_tokenizer(source: ModelSource) -> Any:
    tokenizer = _from_pretrained("AutoTokenizer", source)
    # Without vocabulary files, transformers makes a tokenizer that knows only its special tokens.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise InputError(f"Model {source.name!r} has no tokenizer files. Save them beside it.")
    return tokenizer


def load_model(source: ModelSource, head: Head = None) -> Any:
    """The model in float32 and evaluation mode. With no head, an encoder-decoder's encoder."""
    model = load_whole(source, head)
    return (encoder_of(model) if head is None else model).to(pick_device())


def encoder_of(model: Any) -> Any:
    return model.get_encoder() if model.config.is_encoder_decoder else model


def load_whole(source: ModelSource, head: Head = None) -> Any:
    """As `load_model`, but on the CPU, and an encoder-decoder keeps its decoder."""
    model, report = _from_pretrained(
        _CLASSES[head], source, dtype=torch.float32, output_loading_info=True
    )
    unused = "decoder." if head is None and model.config.is_encoder_decoder else "pooler."
    missing = [key for key in report["missing_keys"] if unused not in key]
    if missing:
        raise InputError(
            f"Model {source.name!r} lacks {len(missing)} of its weights, such as {min(missing)}, "
            "so its output would be random."
        )
    return model.eval()


def _from_pretrained(auto_class: str, source: ModelSource, **settings: Any) -> Any:
    folder = source.folder()
    # Its reports of unused heads would bury our log; weights that matter are checked above.
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, auto_class).from_pretrained(
            folder, trust_remote_code=source.remote_code, **settings
        )
    except MemoryError:
        raise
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


def input_limit(model: Any, tokenizer: Any) -> int:
    """How many pieces, special tokens included, the model takes at once."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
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


def random_model(source: ModelSource, seed: int = 0) -> Any:
    """The architecture as it is before any training."""
    config, trust = _from_pretrained("AutoConfig", source), source.remote_code
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return transformers.AutoModel.from_config(
            config, trust_remote_code=trust, dtype=torch.float32
        )


def load_splitter(source: ModelSource) -> Splitter:
    """The tokenizer with the model's limit, found without loading its weights."""
    tokenizer = load_tokenizer(source)
    try:
        with torch.device("meta"):
            model = random_model(source)
    except (
        InputError,
        ValueError,
        RuntimeError,
    ):  # Loading it in earnest works, or says what is wrong.
        model = load_model(source)
    return Splitter(tokenizer, input_limit(model, tokenizer))
