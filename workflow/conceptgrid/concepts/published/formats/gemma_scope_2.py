"""Gemma Scope 2's JumpReLU autoencoders for Gemma 3.

config.json names the module. Some folders have none, and then their path says the same, as in
resid_post/layer_12_width_16k_l0_medium.
"""

import fnmatch
import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.concepts.published.hook_points import HookPoint
from conceptgrid.concepts.published.weights import Weights, safetensors_arrays, safetensors_shapes

_CONFIG = "config.json"
_AXES = {"w_enc": "WL", "b_enc": "L", "w_dec": "LW", "b_dec": "W", "threshold": "L"}
_OTHER_KINDS = {
    "transcoder": "a transcoder",
    "clt": "a cross-layer transcoder",
    "crosscoder": "a crosscoder",
}
# What the folder above an autoencoder's own says about its place in the block.
_PLACES = {
    "resid_post": "output",
    "mlp_out": "post_feedforward_layernorm.output",
    "attn_out": "self_attn.o_proj.input",
}


class GemmaScope2(PublishedAutoencoder):
    WEIGHTS, OPTIONAL = "params.safetensors", (_CONFIG,)

    @classmethod
    def recognises(cls, files: Collection[str]) -> bool:
        """Coders of several layers have a file for each. They are recognised to be refused."""
        return cls.WEIGHTS in files or bool(fnmatch.filter(files, "params_layer_*.safetensors"))

    @cached_property
    def settings(self) -> dict[str, Any]:
        if (self.folder / _CONFIG).is_file():
            return self.read_json(_CONFIG)
        folder = self.folder.absolute()
        group, layer = (
            folder.parent.name.removesuffix("_all"),
            re.match(r"layer_(\d+)_", folder.name),
        )
        if group in _OTHER_KINDS:
            return {"type": group}
        if group in _PLACES and layer:
            return {"hf_hook_point_in": f"model.layers.{layer[1]}.{_PLACES[group]}"}
        return {}

    def require_supported(self) -> None:
        if kind := _OTHER_KINDS.get(str(self.settings.get("type"))):
            raise self.other_kind(f"is {kind}")
        source, target = (self.settings.get(f"hf_hook_point_{end}") for end in ("in", "out"))
        if target and target != source:
            raise self.other_kind("is a transcoder")
        self.require_values(
            {"type": ["sae"], "architecture": ["jump_relu"], "affine_connection": []}
        )

    @property
    def point(self) -> HookPoint | None:
        if not (hook := self.settings.get("hf_hook_point_in")):
            return None
        return self.point_named(str(hook).removeprefix("model.").removesuffix(".output"))

    def read_size(self) -> tuple[int, int]:
        return self.require_shapes(safetensors_shapes(self.folder / self.WEIGHTS), _AXES)

    def read_weights(self) -> Weights:
        arrays = safetensors_arrays(self.folder / self.WEIGHTS)
        encoder, bias, decoder, centre, threshold = (arrays[name] for name in _AXES)
        return Weights(encoder.T, bias, decoder, centre, threshold).with_uncentred_input()

    @property
    def expects_start_token(self) -> bool:
        return True
