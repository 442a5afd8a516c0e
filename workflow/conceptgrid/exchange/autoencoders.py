"""An autoencoder as the files that SAELens and sparsify load."""

from pathlib import Path
from typing import Any

import safetensors.numpy

from conceptgrid.cluster.coder import Coder
from conceptgrid.concepts.published.autoencoder import (
    ARRAYS,
    OWN_LAYER,
    OWN_SITE,
    SAELENS,
    SETTINGS,
    SPARSIFY,
)
from conceptgrid.concepts.published.hook_points import SITE_HOOKS
from conceptgrid.store.atomic import write_json


def write_autoencoders(
    folder: Path,
    coder: Coder,
    model: str | None,
    layer: int,
    last: bool = False,
    site: str = "residual",
) -> None:
    """`folder`/saelens, and for a plain TopK autoencoder, which is all that it has, /sparsify."""
    latents, width = coder.decoder.shape
    jumps = {"threshold": coder.threshold} if coder.threshold.any() else {}
    about = {
        "model_name": model,
        "hook_name": f"blocks.{layer - 1}.hook_resid_post" if layer else "blocks.0.hook_resid_pre",
        # Unless it is told not to, TransformerLens's `from_pretrained` centres the states.
        "model_from_pretrained_kwargs": {"center_writing_weights": coder.centred},
        "sae_lens_version": "6.0.0",  # It takes a file with none for the layout before that.
        OWN_LAYER: layer,
        OWN_SITE: site,
    }
    if site != "residual":
        about["hook_name"] = f"blocks.{layer - 1}.{SITE_HOOKS[site]}"
    elif last:  # It comes after any final norm, where TransformerLens has no such hook.
        del about["hook_name"]
    kind = "topk" if coder.active else "jumprelu" if jumps else "standard"
    settings: dict[str, Any] = {"d_in": width, "k": coder.active}
    more = {"architecture": kind, "d_sae": latents, "dtype": "float32", "metadata": about}
    if scales := coder.scaling:
        more["normalize_activations"] = coder.scaling
    _write(folder / "saelens" / SAELENS, settings | more, coder.encoder.T, coder, jumps)
    if coder.active and not (coder.centred or scales):
        more = {"activation": "topk", "num_latents": latents, OWN_LAYER: layer, OWN_SITE: site}
        _write(folder / "sparsify" / SPARSIFY, settings | more, coder.encoder, coder, {})


def _write(path: Path, settings: dict[str, Any], encoder: Any, coder: Coder, more: dict) -> None:
    write_json(path.with_name(SETTINGS), settings)
    arrays = zip(ARRAYS[path.name], (encoder, coder.bias, coder.decoder, coder.centre), strict=True)
    path.write_bytes(safetensors.numpy.save({k: v.copy(order="C") for k, v in arrays} | more))
