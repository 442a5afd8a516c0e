"""The one form into which the weights of every published autoencoder are folded."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import safetensors

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Weights:
    """An autoencoder that computes `values = (x - centre) @ encoder.T + bias`.

    Its codes are the values above 0 and above `threshold`, and of those the `active` largest.
    It rebuilds x as `codes @ decoder + centre`.
    """

    encoder: np.ndarray
    """(latents, width)"""
    bias: np.ndarray
    """(latents,)"""
    decoder: np.ndarray
    """(latents, width)"""
    centre: np.ndarray
    """(width,)"""
    threshold: np.ndarray | float = 0.0
    """(latents,), or one number for all."""
    active: int | None = None

    def with_uncentred_input(self) -> Self:
        """Fold in that the encoder was trained on x itself, and not on x - centre."""
        return replace(self, bias=self.bias + self.encoder @ self.centre)

    def with_unit_decoder(self) -> Self:
        """Give each direction length 1, and scale its values up to match. Thresholds stay."""
        lengths = np.linalg.norm(self.decoder, axis=1, keepdims=True).clip(1e-30)
        encoder, decoder = self.encoder * lengths, self.decoder / lengths
        return replace(self, encoder=encoder, bias=self.bias * lengths[:, 0], decoder=decoder)

    def with_input_factor(self, factor: float) -> Self:
        """Fold in that it was trained on states that had been multiplied by `factor`."""
        if factor == 1:
            return self
        encoder, decoder = self.encoder * factor, self.decoder / factor
        return replace(self, encoder=encoder, decoder=decoder, centre=self.centre / factor)

    def with_gate(self, gate_bias: np.ndarray, log_scale: np.ndarray) -> Self:
        """Fold in the (latents,) arrays of a gated autoencoder, whose `bias` is its magnitudes'.

        With p = (x - centre) @ encoder.T, a latent's magnitude is exp(log_scale) * p + bias, and
        its gate is open where p + gate_bias > 0. Both rise with p, so the gate is a threshold on
        the magnitude.
        """
        scale = np.exp(log_scale)
        threshold = self.bias - scale * gate_bias
        return replace(self, encoder=self.encoder * scale[:, None], threshold=threshold)


def safetensors_shapes(path: Path) -> Shapes:
    """Read only the file's header, which also shows whether the file is whole."""
    with safetensors.safe_open(path, "numpy") as file:
        names = file.keys()
        return {name: tuple(file.get_slice(name).get_shape()) for name in names}


def safetensors_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read all of the file's arrays as float32."""
    from safetensors.torch import load_file  # NumPy has no bfloat16.

    return {name: array.float().numpy() for name, array in load_file(path).items()}
