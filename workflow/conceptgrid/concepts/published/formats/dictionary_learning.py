"""Autoencoders that dictionary_learning trained, among them those of SAEBench.

The weights are a pickle, which only torch can read. Planning therefore takes their sizes from
config.json, and the job checks the arrays when it loads them.
"""

import pickle
import re
import zipfile
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.concepts.published.hook_points import HookPoint, in_a_block
from conceptgrid.concepts.published.weights import Weights


class _Layout(NamedTuple):
    """What one of the library's classes calls its arrays."""

    encoder: str
    bias: str
    decoder: str
    centre: str
    others: dict[str, str]
    """Its further arrays, with their axes."""


_K = {"k": "", "threshold": ""}
_CLASSES = {
    "AutoEncoder": _Layout("encoder.weight", "encoder.bias", "decoder.weight", "bias", {}),
    "AutoEncoderNew": _Layout(
        "encoder.weight", "encoder.bias", "decoder.weight", "decoder.bias", {}
    ),
    "AutoEncoderTopK": _Layout("encoder.weight", "encoder.bias", "decoder.weight", "b_dec", _K),
    "BatchTopKSAE": _Layout("encoder.weight", "encoder.bias", "decoder.weight", "b_dec", _K),
    "MatryoshkaBatchTopKSAE": _Layout(
        "W_enc", "b_enc", "W_dec", "b_dec", _K | {"group_sizes": "G"}
    ),
    "JumpReluAutoEncoder": _Layout("W_enc", "b_enc", "W_dec", "b_dec", {"threshold": "L"}),
    "GatedAutoEncoder": _Layout(
        "encoder.weight",
        "mag_bias",
        "decoder.weight",
        "decoder_bias",
        {"gate_bias": "L", "r_mag": "L"},
    ),
}
_MATRICES = {"encoder.weight": "LW", "decoder.weight": "WL", "W_enc": "WL", "W_dec": "LW"}
# `submodule_name` is free text. These are the starts of the names that the library's users give.
# They hook modules, so an attention's or an MLP's output comes before any norm that follows it.
_SUBMODULES = {
    "resid_pre": "hook_resid_pre",
    "resid_mid": "hook_resid_mid",
    "resid": "hook_resid_post",
    "attn_out": "attn.hook_out",
    "mlp_out": "mlp.hook_out",
}


class DictionaryLearning(PublishedAutoencoder):
    WEIGHTS, SETTINGS = "ae.pt", "config.json"

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The trainer's settings, and the buffer's `io`: which end of the module was read."""
        given = self.read_json("config.json")
        return dict(given["trainer"]) | {"io": dict(given.get("buffer") or {}).get("io", "out")}

    def require_supported(self) -> None:
        kind = str(self.settings["dict_class"])
        if "crosscoder" in kind.lower():
            raise self.other_kind("is a crosscoder")
        if "transcoder" in kind.lower() or self.settings["io"] == "in_and_out":
            raise self.other_kind("is a transcoder")
        if kind not in _CLASSES:
            raise self.other_kind(f"has dict_class: {kind[:40]}")
        if kind == "AutoEncoderTopK" and not self.settings.get("k"):
            raise self.refusal("is topk, and lacks its k. Fetch or save it again.")

    @property
    def point(self) -> HookPoint:
        # Without a name it is a whole block's, as SAEBench and SAELens take it.
        name = str(self.settings.get("submodule_name") or "resid")
        part = next((hook for start, hook in _SUBMODULES.items() if name.startswith(start)), None)
        if in_a_block(name):
            point = self.point_named(name)
        elif part:
            point = self.point_named(f"blocks.{int(self.settings['layer'])}.{part}")
        elif re.fullmatch(r"embed(ding)?s?", name):
            point = self.point_named("hook_embed")
        else:
            raise self.refusal(
                f"has submodule_name: {name[:40]}, which names no site that conceptgrid knows. If "
                "it was trained on resid_post, attn_out or mlp_out, write that into config.json."
            )
        if self.settings["io"] == "out" or part == "hook_resid_pre":
            return point
        if point.before_final_norm:  # A block's input is the layer before its output.
            return HookPoint("residual", point.layer - 1)
        raise self.other_site(f"the input of {name}")

    def read_size(self) -> tuple[int, int]:
        # A zip file lists its members at its end, so one that is cut short does not open.
        zipfile.ZipFile(self.folder / self.WEIGHTS).close()
        return int(self.settings["dict_size"]), int(self.settings["activation_dim"])

    def read_weights(self) -> Weights:
        kind = self.settings["dict_class"]
        names, arrays = _CLASSES[kind], self._arrays()
        axes = {name: _MATRICES[name] for name in (names.encoder, names.decoder)}
        axes |= {names.bias: "L", names.centre: "W"} | names.others
        # Early versions of the TopK class saved neither its k nor a threshold.
        optional = _K if kind == "AutoEncoderTopK" else ["k"]
        shapes = {name: array.shape for name, array in arrays.items()}
        if (size := self.require_shapes(shapes, axes, optional)) != self.size:
            raise self.refusal(
                f"has {size[0]} latents that are {size[1]} wide, which is not what its config.json "
                "says. Fetch or save both files again."
            )
        encoder, decoder = (
            arrays[name] if axes[name] == "LW" else arrays[name].T
            for name in (names.encoder, names.decoder)
        )
        parts = (encoder, arrays[names.bias], decoder, arrays[names.centre])
        match kind:
            case "AutoEncoder":  # The library's loader gives its directions length 1.
                return Weights(*parts).with_unit_decoder()
            case "AutoEncoderNew":
                return Weights(*parts).with_uncentred_input()
            case "AutoEncoderTopK":
                return Weights(*parts, active=int(self.settings["k"]))
            case "JumpReluAutoEncoder":
                return Weights(*parts, arrays["threshold"]).with_uncentred_input()
            case "GatedAutoEncoder":
                return Weights(*parts).with_gate(arrays["gate_bias"], arrays["r_mag"])
        # After training, a threshold takes the place of the choice of the largest in a batch.
        if arrays["threshold"] < 0:
            raise self.refusal("was saved before training set its threshold. Use a later one.")
        return Weights(*parts, float(arrays["threshold"]))

    def _arrays(self) -> dict[str, np.ndarray]:
        import torch

        try:
            state = torch.load(self.folder / self.WEIGHTS, map_location="cpu", weights_only=True)
            return {name: array.detach().float().numpy() for name, array in state.items()}
        except (pickle.UnpicklingError, RuntimeError, AttributeError):
            raise self.refusal(
                f"has an {self.WEIGHTS} that is damaged or holds more than arrays, and conceptgrid "
                "runs no code from it. Save the autoencoder's `state_dict()` there."
            ) from None
