"""Llama Scope's autoencoders, read as their library, Language-Model-SAEs, reads them.

They were trained on scaled states, with directions of any length. The library folds the scale and
the lengths into the weights, and the published threshold applies to the values after that.
"""

import math

import numpy as np

from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.concepts.published.hook_points import HookPoint
from conceptgrid.concepts.published.weights import Weights, safetensors_arrays, safetensors_shapes

_AXES = {"encoder.weight": "LW", "encoder.bias": "L", "decoder.weight": "WL", "decoder.bias": "W"}
_READABLE = {
    "act_fn": ["relu", "topk", "jumprelu"],
    "norm_activation": ["dataset-wise", "inference", "none"],
    "use_glu_encoder": [],
}


class LlamaScope(PublishedAutoencoder):
    WEIGHTS, SETTINGS = "checkpoints/final.safetensors", "hyperparams.json"

    def require_supported(self) -> None:
        source = self.settings["hook_point_in"]
        if (self.settings.get("hook_point_out") or source) != source:
            raise self.other_kind("is a transcoder")
        self.require_values(_READABLE)
        self._activation()
        if not all(0 < norm < math.inf for norm in self._average_norms() or ()):
            raise self.refusal("has a dataset_average_activation_norm that is no length.")

    @property
    def point(self) -> HookPoint:
        return self.point_named(str(self.settings["hook_point_in"]))

    def read_size(self) -> tuple[int, int]:
        optional = [] if self.settings.get("use_decoder_bias", True) else ["decoder.bias"]
        return self.require_shapes(safetensors_shapes(self.folder / self.WEIGHTS), _AXES, optional)

    def read_weights(self) -> Weights:
        arrays, width = safetensors_arrays(self.folder / self.WEIGHTS), self.width
        # Training scaled inputs and targets so that their average norm was the root of the width.
        norms = self._average_norms()
        of_input, of_output = (math.sqrt(width) / norm for norm in norms) if norms else (1.0, 1.0)
        weights = Weights(
            arrays["encoder.weight"],
            arrays["encoder.bias"] / of_input,
            arrays["decoder.weight"].T * (of_input / of_output),
            arrays.get("decoder.bias", np.zeros(width, np.float32)) / of_output,
            *self._activation(),
        )
        if not self.settings.get("apply_decoder_bias_to_pre_encoder"):
            weights = weights.with_uncentred_input()
        if self.settings.get("sparsity_include_decoder_norm", True):
            weights = weights.with_unit_decoder()
        return weights

    @property
    def expects_start_token(self) -> bool:
        return True

    def _activation(self) -> tuple[float, int | None]:
        """Return the threshold, and the most latents that may be active."""
        kind = self.settings["act_fn"]
        # A TopK autoencoder that has been given a threshold is used with that in place of its k.
        if kind == "jumprelu" or (kind == "topk" and self.settings.get("jump_relu_threshold")):
            return float(self.settings["jump_relu_threshold"]), None
        return 0.0, int(self.settings["top_k"]) if kind == "topk" else None

    def _average_norms(self) -> tuple[float, float] | None:
        """Return those of its inputs and its targets, unless the weights include them already."""
        if self.settings["norm_activation"] != "dataset-wise":
            return None
        norms = self.settings["dataset_average_activation_norm"]
        return float(norms["in"]), float(norms["out"])
