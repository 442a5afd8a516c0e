"""Autoencoders that SAELens or sparsify saved. Planning checks one without reading its weights."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from conceptgrid.errors import InputError
from conceptgrid.models.planned import PlannedModel

SETTINGS, SAELENS, SPARSIFY = "cfg.json", "sae_weights.safetensors", "sae.safetensors"
OWN_LAYER, OWN_SITE = "conceptgrid_layer", "conceptgrid_site"
# What TransformerLens calls a site, and then what the usual modules are called.
SITE_HOOKS = {
    "residual": ("hook_resid_post", "hook_resid_pre", None),
    "attention": ("hook_attn_out", "self_attn", "attn", "attention"),
    "mlp": ("hook_mlp_out", "mlp"),
}
# What each tool calls the encoder, its bias, the decoder and the decoder's bias.
ARRAYS = {
    SAELENS: ("W_enc", "b_enc", "W_dec", "b_dec"),
    SPARSIFY: ("encoder.weight", "encoder.bias", "W_dec", "b_dec"),
}
# Settings that change what is computed, with the values that we can follow.
_READABLE: dict[str, tuple[Any, ...]] = {
    "architecture": ("standard", "topk", "jumprelu"),
    "activation": ("topk",),
    "activation_fn": ("relu", "topk"),
    "activation_fn_str": ("relu", "topk"),
    "normalize_activations": ("none", "expected_average_only_in"),
    **dict.fromkeys(("transcode", "skip_connection", "finetuning_scaling_factor", "signed"), ()),
}
_BLOCK = re.compile(r"(?:^|\.)(blocks?|h|layers?)\.(\d+)(?:\.(.+))?$")


@dataclass(frozen=True)
class Foreign:
    name: str
    """As the config gives it."""
    weights: Path
    settings: dict[str, Any]
    latents: int
    width: int

    @property
    def files(self) -> list[Path]:
        return [self.weights.with_name(SETTINGS), self.weights]

    @property
    def site(self) -> str:
        if OWN_LAYER in self.settings:
            return self.settings.get(OWN_SITE, "residual")
        part = (found := _BLOCK.search(self._hook)) and found[3]
        for site, hooks in SITE_HOOKS.items():
            if part in hooks:
                return site
        raise self._refusal(
            f"was trained on {self._hook}, a site that conceptgrid does not read. Choose an "
            "autoencoder of the residual stream, or of what the attention or the MLP adds to it."
        )

    @property
    def _hook(self) -> str:
        named = self.settings.get("hook_name") or self.settings.get("hook_point")
        return str(named or self.weights.parent.name)  # sparsify names the folder after it.

    def require_fit(self, model: PlannedModel, layers: tuple[int, ...]) -> None:
        """Refuse what was made for another width or layer, as far as its files say so."""
        if model.shape and model.shape.width != self.width:
            raise self._refusal(
                f"reads states {self.width} wide, and those of {model.source.name!r} are "
                f"{model.shape.width} wide. Use the model that it was trained on."
            )
        own = self._layer(model)
        if len(layers) > 1 or own not in (None, layers[0]):
            trained, number = ("one layer", "N") if own is None else (f"layer {own}", own)
            raise self._refusal(
                f"was trained on {trained}, and is asked for {', '.join(map(str, layers))}. "
                f"Give its entry `layers: [{number}]`."
            )

    def _layer(self, model: PlannedModel) -> int | None:
        if OWN_LAYER in self.settings:
            return self.settings[OWN_LAYER]
        if not (found := _BLOCK.search(hook := self._hook)):
            return 0 if hook in ("embeddings", "embed_tokens") else None
        layer = int(found[2]) + (found[3] != "hook_resid_pre")
        # Only BERT's kind, whose blocks are each called `layer`, has no norm after the last.
        last = model.shape and layer == model.shape.depth
        if last and self.site == "residual" and found[1] != "layer":
            raise self._refusal(
                f"was trained on {hook}, before the model's final norm, and layer {layer} comes "
                "after it. Choose an autoencoder of an earlier block."
            )
        return layer

    def load(self) -> Any:
        """As a `Coder`."""
        from safetensors.torch import load_file  # NumPy has no bfloat16.

        from conceptgrid.cluster.coder import Coder

        arrays = {name: each.float().numpy() for name, each in load_file(self.weights).items()}
        encoder, bias, decoder, centre = (arrays[name] for name in ARRAYS[self.weights.name])
        encoder, settings = encoder.T if self.weights.name == SAELENS else encoder, self.settings
        if not settings.get("apply_b_dec_to_input", True):
            bias = bias + encoder @ centre
        if settings.get("rescale_acts_by_decoder_norm"):
            lengths = np.linalg.norm(decoder, axis=1, keepdims=True).clip(1e-30)
            encoder, bias, decoder = encoder * lengths, bias * lengths[:, 0], decoder / lengths
        # Early files do not say, and were made with TransformerLens's defaults.
        early = {"center_writing_weights": str(settings.get("model_name")).startswith("gpt2")}
        centred = (settings.get("model_from_pretrained_kwargs", early) or {}).get(*early)
        logarithm = arrays.get("log_threshold", np.full_like(bias, -np.inf))
        threshold = arrays.get("threshold", np.exp(logarithm)).clip(0)
        return Coder(
            encoder, bias, decoder, centre, threshold, _active(settings), bool(centred), True
        )

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"The autoencoder {self.name} {cause}")


def find_foreign(name: str, fetch: bool) -> Foreign:
    """`name` is a folder, or OWNER/REPOSITORY on the hub, with any folder inside it."""
    folder = Path(name).expanduser()
    folder = folder if folder.is_dir() else _from_hub(name, fetch)
    weights = next((folder / file for file in ARRAYS if (folder / file).is_file()), None)
    if weights is None or not (folder / SETTINGS).is_file():
        inside = sorted(path.parent.name for path in folder.glob(f"*/{SETTINGS}"))
        raise InputError(
            f"{name} holds no autoencoder: it needs {SETTINGS}, and {SAELENS} or {SPARSIFY}."
            + (f" Name one of its folders: {', '.join(inside)}." if inside else "")
        )
    try:
        given = dict(json.loads((folder / SETTINGS).read_bytes()))
        settings = given | dict(given.get("metadata") or {})
        with safetensors.safe_open(weights, "numpy") as file:
            shapes = [file.get_slice(each).get_shape() for each in ARRAYS[weights.name]]
            jumps = {"threshold", "log_threshold"} & set(file.keys())
        (latents,), (width,) = shapes[1], shapes[3]
    except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(
            f"The autoencoder {name} is cut short, damaged or of another kind ({error}). "
            "Fetch or save it again."
        ) from None
    for key, readable in _READABLE.items():
        if settings.get(key) and settings[key] not in readable:
            raise InputError(
                f"The autoencoder {name} has {key}: {settings[key]}. conceptgrid reads plain "
                "TopK, ReLU and JumpReLU autoencoders."
            )
    kind = settings.get("architecture", "topk" if weights.name == SPARSIFY else None)
    if (kind == "jumprelu" and not jumps) or (kind == "topk" and not _active(settings)):
        raise InputError(f"The autoencoder {name} is {kind}, and lacks its thresholds or its k.")
    encoder = [width, latents] if weights.name == SAELENS else [latents, width]
    if [shapes[0], shapes[2]] != [encoder, [latents, width]]:
        raise InputError(f"The arrays of the autoencoder {name} do not fit together: {shapes}.")
    return Foreign(name, weights, settings, latents, width)


def _active(settings: dict[str, Any]) -> int | None:
    return settings.get("k") or (settings.get("activation_fn_kwargs") or {}).get("k")


def _from_hub(name: str, fetch: bool) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    parts = name.strip("/").split("/")
    repository, inside = "/".join(parts[:2]), Path(*parts[2:])
    files = [(inside / file).as_posix() for file in (*ARRAYS, SETTINGS)]
    try:
        for file in files[:2]:
            if isinstance(cached := try_to_load_from_cache(repository, file), str):
                return Path(cached).parent
        if fetch and not name.startswith((".", "/", "~")):
            return Path(snapshot_download(repository, allow_patterns=files)) / inside
        cause = "nor downloaded; if it is on the hub, first run `conceptgrid run download`"
    except Exception as error:  # The hub client passes on its HTTP library's errors.
        cause = f"and fetching it from the Hugging Face hub failed ({type(error).__name__})"
    raise InputError(f"The autoencoder {name} is no folder, {cause}.")
