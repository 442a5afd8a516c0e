"""Autoencoders that SAELens saved, in any of its versions."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from conceptgrid.cluster.coder import SCALINGS
from conceptgrid.concepts.published.exported import ExportedFormat
from conceptgrid.concepts.published.weights import Weights, safetensors_arrays, safetensors_shapes

_SCALER = "activation_scaler.json"
# With these, SAELens trains on states that it has multiplied by one constant.
_CONSTANT_SCALES = ("expected_average_only_in", True)
# The settings that change what is computed, with the values that we can follow.
_READABLE: dict[str, tuple[Any, ...]] = {
    "architecture": ("standard", "topk", "jumprelu", "gated"),
    "activation_fn": ("relu", "topk"),
    "activation_fn_str": ("relu", "topk"),
    "normalize_activations": ("none", *_CONSTANT_SCALES, *SCALINGS),
    "signed": (),
}
_AXES = {"W_enc": "WL", "b_enc": "L", "W_dec": "LW", "b_dec": "W"}
_GATE = {"b_gate": "L", "b_mag": "L", "r_mag": "L"}
_THRESHOLDS = {"threshold": "L", "log_threshold": "L"}


class SaeLens(ExportedFormat):
    WEIGHTS, OPTIONAL = "sae_weights.safetensors", (_SCALER,)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All settings on one level, as versions differ in which ones they nest."""
        given = self.read_json("cfg.json")
        given |= dict(given.get("metadata") or {})
        return given | dict(given.get("activation_fn_kwargs") or {})

    def require_supported(self) -> None:
        if "transcoder" in str(self.settings.get("architecture")):
            raise self.other_kind("is a transcoder")
        self.require_values(_READABLE)
        _ = self._factor  # This refuses a checkpoint whose factor is lost.

    def read_size(self) -> tuple[int, int]:
        shapes = safetensors_shapes(path := self.folder / self.WEIGHTS)
        if "scaling_factor" in shapes:  # For a while, SAELens saved one that did nothing.
            with safetensors.safe_open(path, "numpy") as file:
                if np.allclose(file.get_tensor("scaling_factor"), 1):
                    del shapes["scaling_factor"]
        if self._kind == "gated":
            return self.require_shapes(shapes, _AXES | _GATE, optional=["b_enc"])
        if self._kind == "jumprelu" and not shapes.keys() & _THRESHOLDS.keys():
            raise self.refusal("is jumprelu, and lacks its thresholds. Fetch or save it again.")
        if self._kind == "topk" and not self.settings.get("k"):
            raise self.refusal("is topk, and lacks its k. Fetch or save it again.")
        return self.require_shapes(shapes, _AXES | _THRESHOLDS, optional=_THRESHOLDS)

    def read_weights(self) -> Weights:
        arrays, gated = safetensors_arrays(self.folder / self.WEIGHTS), self._kind == "gated"
        # A checkpoint has the thresholds' logarithms.
        threshold = np.exp(arrays["log_threshold"]) if "log_threshold" in arrays else 0.0
        weights = Weights(
            arrays["W_enc"].T,
            arrays["b_mag" if gated else "b_enc"],
            arrays["W_dec"],
            arrays["b_dec"],
            arrays.get("threshold", threshold),
            self.settings["k"] if self._kind == "topk" else None,
        )
        if gated:
            weights = weights.with_gate(arrays["b_gate"], arrays["r_mag"])
        if not self.settings.get("apply_b_dec_to_input", True):
            weights = weights.with_uncentred_input()
        if self.settings.get("rescale_acts_by_decoder_norm"):
            weights = weights.with_unit_decoder()
        return weights.with_input_factor(self._factor)

    @property
    def files(self) -> list[Path]:
        return super().files if self._factor == 1 else [*super().files, self.folder / _SCALER]

    @property
    def reading(self) -> dict[str, Any]:
        """Marks the cases that earlier releases read differently, so that those are run again."""
        found: dict[str, Any] = {}
        if self.centred and not self._of_gpt2:
            found["centred"] = "under a layer norm"
        found |= super().reading
        if self.settings.get("k") and self._kind != "topk":
            found["k"] = None
        return found

    @property
    def expects_start_token(self) -> bool:
        return bool(self.settings.get("prepend_bos"))

    @property
    def centred(self) -> bool:
        if "model_from_pretrained_kwargs" not in self.settings:
            # Early files do not say. SAELens's own list has the centring for those of GPT-2.
            return self._of_gpt2
        given = self.settings["model_from_pretrained_kwargs"] or {}
        return bool(given.get("center_writing_weights"))

    @property
    def scaling(self) -> str | None:
        given = self.settings.get("normalize_activations")
        return given if given in SCALINGS else None

    @property
    def _of_gpt2(self) -> bool:
        return str(self.settings.get("model_name")).startswith("gpt2")

    @property
    def _kind(self) -> str:
        if (self.settings.get("activation_fn_str") or self.settings.get("activation_fn")) == "topk":
            return "topk"
        return self.settings.get("architecture", "standard")

    @cached_property
    def _factor(self) -> float:
        """What the states were multiplied by in training, if the weights do not include that.

        SAELens folds it into the weights after training. A checkpoint has it in a file.
        """
        if (scale := self.settings.get("normalize_activations")) not in _CONSTANT_SCALES:
            return 1.0
        scaler = self.read_json(_SCALER) if (self.folder / _SCALER).exists() else {}
        if 0 < (factor := float(scaler.get("scaling_factor") or 0)) < math.inf:
            return factor
        raise self.refusal(
            f"has normalize_activations: {scale}, but not the factor by which its states were "
            "scaled. Load it with SAELens's `SAE.from_pretrained` and save it again, or write "
            f'{{"scaling_factor": X}} into {_SCALER} beside it. X is 1 if the weights include the '
            "factor already."
        )
