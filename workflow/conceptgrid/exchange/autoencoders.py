"""Writes an autoencoder as the files that SAELens and sparsify load."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from conceptgrid.cluster.coder import Coder
from conceptgrid.concepts.published.exported import OWN_LAYER, OWN_SITE, ExportedFormat
from conceptgrid.concepts.published.formats.saelens import SaeLens
from conceptgrid.concepts.published.formats.sparsify import Sparsify
from conceptgrid.concepts.published.hook_points import SITE_HOOKS
from conceptgrid.models.layers import BEFORE_FINAL_NORM
from conceptgrid.store.atomic import atomic, write_json


def write_autoencoders(
    folder: Path,
    coder: Coder,
    model: str | None,
    layer: int,
    last: bool = False,
    site: str = "residual",
) -> None:
    """Write `folder`/saelens, and for a plain TopK autoencoder also `folder`/sparsify.

    `last` says whether the layer is the model's last.
    """
    place = {OWN_LAYER: layer, OWN_SITE: site}
    hook = _hook_name(layer, last, site)
    about = {"model_name": model, "hook_name": hook} if hook else {"model_name": model}
    _write_saelens(folder / "saelens", coder, about | place)
    if coder.active and not (coder.centred or coder.scaling or coder.threshold.any()):
        _write_sparsify(folder / "sparsify", coder, place)


def _hook_name(layer: int, last: bool, site: str) -> str | None:
    """Return TransformerLens's name for the place. It has none for after the final norm."""
    if site == "residual" and last:
        return None
    if layer == 0:
        return "blocks.0.hook_resid_pre"
    return f"blocks.{layer - 1}.{SITE_HOOKS['residual' if site == BEFORE_FINAL_NORM else site]}"


def _write_saelens(folder: Path, coder: Coder, about: dict[str, Any]) -> None:
    latents, width = coder.decoder.shape
    arrays = {"W_enc": coder.encoder.T, "b_enc": coder.bias}
    if coder.threshold.any():
        arrays["threshold"] = coder.threshold
    kind = "topk" if coder.active else "jumprelu" if "threshold" in arrays else "standard"
    metadata = about | {
        # Unless it is told not to, TransformerLens's `from_pretrained` centres the states.
        "model_from_pretrained_kwargs": {"center_writing_weights": coder.centred},
        "sae_lens_version": "6.0.0",  # SAELens takes a file without one for its older layout.
    }
    settings = {"architecture": kind, "d_in": width, "d_sae": latents, "k": coder.active}
    settings |= {"dtype": "float32", "metadata": metadata}
    if coder.scaling:
        settings["normalize_activations"] = coder.scaling
    _write(folder, SaeLens, settings, coder, arrays)


def _write_sparsify(folder: Path, coder: Coder, place: dict[str, Any]) -> None:
    latents, width = coder.decoder.shape
    settings = {"activation": "topk", "d_in": width, "num_latents": latents, "k": coder.active}
    arrays = {"encoder.weight": coder.encoder, "encoder.bias": coder.bias}
    _write(folder, Sparsify, settings | place, coder, arrays)


def _write(
    folder: Path,
    kind: type[ExportedFormat],
    settings: dict[str, Any],
    coder: Coder,
    encoder: dict[str, np.ndarray],
) -> None:
    """Write the files.

    The two tools name the encoder's arrays differently, and the decoder's alike.
    """
    write_json(folder / kind.SETTINGS, settings)
    arrays = encoder | {"W_dec": coder.decoder, "b_dec": coder.centre}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with atomic(folder / kind.WEIGHTS) as scratch:
        scratch.write_bytes(safetensors.numpy.save(contiguous))
