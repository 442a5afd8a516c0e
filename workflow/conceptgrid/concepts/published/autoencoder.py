"""Autoencoders that SAELens or sparsify saved. Planning checks one without reading its weights."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from conceptgrid.concepts.published.hook_points import (
    HookPoint,
    folder_hook,
    gives_the_layer,
    hook_point,
    in_a_block,
)
from conceptgrid.errors import InputError
from conceptgrid.models.planned import PlannedModel

SETTINGS, SAELENS, SPARSIFY = "cfg.json", "sae_weights.safetensors", "sae.safetensors"
SCALER = "activation_scaler.json"
OWN_LAYER, OWN_SITE = "conceptgrid_layer", "conceptgrid_site"
# What each tool calls the encoder, its bias, the decoder and the decoder's bias.
ARRAYS = {
    SAELENS: ("W_enc", "b_enc", "W_dec", "b_dec"),
    SPARSIFY: ("encoder.weight", "encoder.bias", "W_dec", "b_dec"),
}
_THRESHOLDS = {"threshold", "log_threshold"}
# With these, SAELens trains on states that it has multiplied by one constant.
_CONSTANT_SCALE = ("expected_average_only_in", True)
# Settings that change what is computed, with the values that we can follow.
_READABLE: dict[str, tuple[Any, ...]] = {
    "architecture": ("standard", "topk", "jumprelu"),
    "activation": ("topk",),
    "activation_fn": ("relu", "topk"),
    "activation_fn_str": ("relu", "topk"),
    "normalize_activations": ("none", *_CONSTANT_SCALE, "layer_norm", "constant_norm_rescale"),
    **dict.fromkeys(("transcode", "skip_connection", "signed"), ()),
}


@dataclass(frozen=True)
class PublishedAutoencoder:
    name: str
    """As the config gives it."""
    weights: Path
    settings: dict[str, Any]
    latents: int
    width: int
    factor: float = 1.0
    """What the states were multiplied by in training, if the weights do not include that."""

    @property
    def files(self) -> list[Path]:
        scaler = [self.weights.with_name(SCALER)] if self.factor != 1 else []
        return [self.weights.with_name(SETTINGS), self.weights, *scaler]

    @property
    def reading(self) -> dict[str, Any]:
        """What decides its results beside its files. It is empty where nothing ever did."""
        found: dict[str, Any] = {}
        if self._centred and not str(self.settings.get("model_name")).startswith("gpt2"):
            found["centred"] = "under a layer norm"
        point = self._point
        if point and point.module and (point.site != "residual" or point.layer < 1):
            found["module"] = point.module
        if _given_k(self.settings) and not _active(self.settings, self.weights):
            found["k"] = None
        return found

    @property
    def site(self) -> str:
        return self._point.site if self._point else "residual"

    @property
    def _hook(self) -> str:
        return str(self._named_hook or folder_hook(self.weights.parent))

    @property
    def _named_hook(self) -> str | None:
        return self.settings.get("hook_name") or self.settings.get("hook_point")

    @property
    def _point(self) -> HookPoint | None:
        """None if neither its settings nor its folder's name say where it was trained."""
        if OWN_LAYER in self.settings:
            return HookPoint(self.settings.get(OWN_SITE, "residual"), self.settings[OWN_LAYER])
        if (point := hook_point(self._hook)) or not (self._named_hook or in_a_block(self._hook)):
            return point
        raise self._refusal(
            f"was trained on {self._hook[:80]}, a site that conceptgrid does not read. Choose an "
            "autoencoder of the residual stream, or of what the attention or the MLP adds to it."
        )

    @property
    def _centred(self) -> bool:
        """Whether TransformerLens was asked to centre the model's states."""
        if "model_from_pretrained_kwargs" not in self.settings:
            # Early files do not say. SAELens's own list has the centring for those of GPT-2.
            return str(self.settings.get("model_name")).startswith("gpt2")
        given = self.settings["model_from_pretrained_kwargs"] or {}
        return bool(given.get("center_writing_weights"))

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
        point, depth = self._point, model.shape.depth if model.shape else None
        if point is None:
            return None
        if point.before_final_norm and point.layer == depth:
            raise self._refusal(
                f"was trained on {self._hook}, before the model's final norm, and layer {depth} "
                "comes after it. Choose an autoencoder of an earlier block."
            )
        return depth if point.layer < 0 else point.layer

    def load_for(self, runtime: Any, layer: int) -> Any:
        """As a `Coder` of this model's layer, which must be what its hook point gives."""
        point = self._point
        if point and point.module and not gives_the_layer(runtime, point.module, layer):
            raise self._refusal(
                f"was trained on the output of {self._hook}. In {runtime.source.name!r} that is "
                f"not layer {layer} at the site {point.site!r}, as when a norm or positions come "
                "in between. Choose an autoencoder of a whole block's output."
            )
        # TransformerLens centres only where each block starts with a layer norm, which undoes it.
        rms = any("RMS" in type(module).__name__ for module in runtime.model.modules())
        return self.load(centres=runtime.traits.causal and not rms)

    def load(self, centres: bool = True) -> Any:
        """As a `Coder`. Without `centres`, the model's states cannot have been centred."""
        from safetensors.torch import load_file  # NumPy has no bfloat16.

        from conceptgrid.cluster.coder import SCALINGS, Coder

        arrays = {name: each.float().numpy() for name, each in load_file(self.weights).items()}
        encoder, bias, decoder, centre = (arrays[name] for name in ARRAYS[self.weights.name])
        encoder, settings = encoder.T if self.weights.name == SAELENS else encoder, self.settings
        if not settings.get("apply_b_dec_to_input", True):
            bias = bias + encoder @ centre
        if settings.get("rescale_acts_by_decoder_norm"):
            lengths = np.linalg.norm(decoder, axis=1, keepdims=True).clip(1e-30)
            encoder, bias, decoder = encoder * lengths, bias * lengths[:, 0], decoder / lengths
        weights = (encoder * self.factor, bias, decoder / self.factor, centre / self.factor)
        logarithm = arrays.get("log_threshold", np.full_like(bias, -np.inf))
        threshold = arrays.get("threshold", np.exp(logarithm)).clip(0)
        active, centred = _active(settings, self.weights), centres and self._centred
        if (scaling := settings.get("normalize_activations")) in SCALINGS:
            return Coder(*weights, threshold, active, centred, True, scaling)
        return Coder(*weights, threshold, active, centred, True)

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"The autoencoder {self.name} {cause}")


def find_published(name: str, fetch: bool) -> PublishedAutoencoder:
    """`name` is a folder, or OWNER/REPOSITORY on the hub, with any folder inside it."""
    folder = Path(name).expanduser()
    folder = folder if folder.is_dir() else _from_hub(name, fetch)
    weights = next((folder / file for file in ARRAYS if (folder / file).is_file()), None)
    if weights is None or not (folder / SETTINGS).is_file():
        paths = [*folder.glob(f"*/{SETTINGS}"), *folder.glob(f"*/seed*/{SETTINGS}")]
        inside = sorted(path.parent.relative_to(folder).as_posix() for path in paths)
        raise InputError(
            f"{name} holds no autoencoder: it needs {SETTINGS}, and {SAELENS} or {SPARSIFY}."
            + (f" Name one of its folders: {', '.join(inside)}." if inside else "")
        )
    try:
        given = dict(json.loads((folder / SETTINGS).read_bytes()))
        settings = given | dict(given.get("metadata") or {})
        _require_readable(name, settings | dict(settings.get("activation_fn_kwargs") or {}))
        with safetensors.safe_open(weights, "numpy") as file:
            shapes = [file.get_slice(each).get_shape() for each in ARRAYS[weights.name]]
            others = set(file.keys()) - set(ARRAYS[weights.name])
            if "scaling_factor" in others and np.allclose(file.get_tensor("scaling_factor"), 1):
                others.remove("scaling_factor")  # For a while, SAELens saved one that did nothing.
        (latents,), (width,) = shapes[1], shapes[3]
        factor = _factor(name, settings, folder)
    except InputError:
        raise
    except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(
            f"The autoencoder {name} is cut short, damaged or of another kind ({error}). "
            "Fetch or save it again."
        ) from None
    if unknown := sorted(others - _THRESHOLDS):
        raise InputError(
            f"The autoencoder {name} has the array {unknown[0][:40]!r}. conceptgrid reads plain "
            "TopK, ReLU and JumpReLU autoencoders."
        )
    kind = _kind(settings, weights)
    if (kind == "jumprelu" and not others) or (kind == "topk" and not _given_k(settings)):
        raise InputError(f"The autoencoder {name} is {kind}, and lacks its thresholds or its k.")
    encoder = [width, latents] if weights.name == SAELENS else [latents, width]
    if [shapes[0], shapes[2]] != [encoder, [latents, width]]:
        raise InputError(f"The arrays of the autoencoder {name} do not fit together: {shapes}.")
    return PublishedAutoencoder(name, weights, settings, latents, width, factor)


def _require_readable(name: str, settings: dict[str, Any]) -> None:
    for key, readable in _READABLE.items():
        if settings.get(key) and settings[key] not in readable:
            raise InputError(
                f"The autoencoder {name} has {key}: {str(settings[key])[:40]}. conceptgrid reads "
                "plain TopK, ReLU and JumpReLU autoencoders."
            )


def _factor(name: str, settings: dict[str, Any], folder: Path) -> float:
    """SAELens folds it into the weights after training. A checkpoint has it in a file."""
    if settings.get("normalize_activations") not in _CONSTANT_SCALE:
        return 1.0
    scaler = dict(json.loads((folder / SCALER).read_bytes())) if (folder / SCALER).exists() else {}
    if 0 < (factor := float(scaler.get("scaling_factor") or 0)) < math.inf:
        return factor
    raise InputError(
        f"The autoencoder {name} has normalize_activations: {settings['normalize_activations']}, "
        "but not the factor by which its states were scaled. Load it with SAELens's "
        f'`SAE.from_pretrained` and save it again, or write {{"scaling_factor": X}} into {SCALER} '
        "beside it. X is 1 if the weights include the factor already."
    )


def _kind(settings: dict[str, Any], weights: Path) -> str:
    activation = settings.get("activation_fn_str") or settings.get("activation_fn")
    if weights.name == SPARSIFY or activation == "topk":
        return "topk"
    return settings.get("architecture", "standard")


def _given_k(settings: dict[str, Any]) -> int | None:
    return settings.get("k") or (settings.get("activation_fn_kwargs") or {}).get("k")


def _active(settings: dict[str, Any], weights: Path) -> int | None:
    return _given_k(settings) if _kind(settings, weights) == "topk" else None


def _from_hub(name: str, fetch: bool) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    parts = name.strip("/").split("/")
    repository, inside = "/".join(parts[:2]), Path(*parts[2:])
    files = [(inside / file).as_posix() for file in (*ARRAYS, SCALER, SETTINGS)]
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
