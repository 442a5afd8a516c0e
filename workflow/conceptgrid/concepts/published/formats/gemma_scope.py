"""Gemma Scope's JumpReLU autoencoders for Gemma 2.

They have no settings. The path says where one was trained, as in
gemma-scope-2b-pt-res/layer_20/width_16k/average_l0_71/params.npz.
"""

import re
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy

from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.concepts.published.hook_points import SITE_HOOKS, HookPoint
from conceptgrid.concepts.published.weights import Weights

_AXES = {"W_enc": "WL", "b_enc": "L", "W_dec": "LW", "b_dec": "W", "threshold": "L"}
_RELEASE = re.compile(r"gemma-scope-\d+b-(?:pt|it)-([a-z]+)")
_PLACE = re.compile(r"/(?:layer_(\d+)|embedding)/width_")


class GemmaScope(PublishedAutoencoder):
    WEIGHTS = "params.npz"

    def require_supported(self) -> None:
        if self._release == "transcoders":
            raise self.other_kind("is a transcoder")
        if self._release == "att":
            raise self.other_site("the attention heads before their output projection")

    @property
    def point(self) -> HookPoint | None:
        places = _PLACE.findall(self._path)
        if not places:
            if (
                self._release == "mlp"
            ):  # It would otherwise be taken for one of the residual stream.
                raise self.refusal("does not say its layer. Keep it in layer_N/width_M/.")
            return None
        if not places[-1]:
            return HookPoint("residual", 0)
        hook = SITE_HOOKS["mlp" if self._release == "mlp" else "residual"]
        return self.point_named(f"blocks.{places[-1]}.{hook}")

    def read_size(self) -> tuple[int, int]:
        shapes = {}
        with zipfile.ZipFile(self.folder / self.WEIGHTS) as archive:
            for member in archive.namelist():
                with archive.open(member) as file:
                    first_version = npy.read_magic(file) == (1, 0)
                    read = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
                    shapes[_spelled_alike(member.removesuffix(".npy"))] = read(file)[0]
        return self.require_shapes(shapes, _AXES)

    def read_weights(self) -> Weights:
        with np.load(self.folder / self.WEIGHTS) as file:
            arrays = {_spelled_alike(name): np.asarray(file[name], np.float32) for name in file}
        encoder, bias, decoder, centre, threshold = (arrays[name] for name in _AXES)
        weights = Weights(encoder.T, bias, decoder, centre, threshold).with_uncentred_input()
        if self._of_embeddings:
            # These were trained before Gemma multiplies its embeddings by the root of the width.
            return weights.with_input_factor(len(centre) ** -0.5)
        return weights

    @property
    def reading(self) -> dict[str, Any]:
        return {"embeddings": True} if self._of_embeddings else {}

    @property
    def expects_start_token(self) -> bool:
        return True

    @property
    def _path(self) -> str:
        return self.folder.absolute().as_posix()

    @property
    def _release(self) -> str | None:
        """The end of its repository's name: res, mlp, att or transcoders."""
        found = _RELEASE.findall(self._path)
        return found[-1] if found else None

    @property
    def _of_embeddings(self) -> bool:
        return self.point is not None and self.point.layer == 0


def _spelled_alike(name: str) -> str:
    """Normalise an array's name, since some files spell `W_enc` and `W_dec` with a small w."""
    return name.replace("w_", "W_", 1)
