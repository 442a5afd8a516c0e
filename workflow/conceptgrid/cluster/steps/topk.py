"""Trains a TopK autoencoder (Gao et al. 2024).

A step has one dense product, which only finds the active latents. Their strengths, the decoder and
every gradient touch only those, so the gradients are written out here.

Dead latents are started anew. Their auxiliary loss needs millions of rows to take effect.
"""

import math

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from conceptgrid.cluster.coder import Coder
from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.rows import CHUNK_ROWS, Rows, read
from conceptgrid.cluster.steps.shuffling import shuffled
from conceptgrid.models.devices import add_rows
from conceptgrid.models.products import linear
from conceptgrid.progress import Progress

# K-Means at the start sees this many rows for each latent, about this many in all, and this often.
SAMPLE, MOST_SAMPLED, SWEEPS = 6, 32_768, 2
BATCH = 512
BETAS = (0.7, 0.99)
RATE = 0.15  # how far a step may move a direction of length 1
EPOCHS, FEWEST_STEPS = 4, 200
SETTLING = 0.25  # the last share of the steps, in which no latent is revived
PATIENCE = 60  # a latent is dead after this many of the gaps that an average one leaves


class TopK:
    """The weights in training. The rows are scaled so that their typical mean square is 1."""

    def __init__(self, directions: Tensor, centre: Tensor, active: int) -> None:
        self.decoder = functional.normalize(directions)
        self.encoder, self.bias = self.decoder.clone(), directions.new_zeros(len(directions))
        self.centre, self.active = centre, active
        self.silent = torch.zeros_like(self.bias)
        """(latents,) For how many rows in a row each latent has not been active."""

    @property
    def parameters(self) -> list[Tensor]:
        return [self.encoder, self.bias, self.decoder, self.centre]

    def calibrate(self, x: Tensor) -> None:
        """Shrink the codes, since neighbouring centroids overlap and their sum overshoots."""
        codes, latents = (x @ self.encoder.T).relu_().topk(self.active)
        rebuilt = _sums(latents, codes, self.decoder)
        self.encoder *= (rebuilt * x).sum() / rebuilt.square().sum().clamp(min=1e-30)

    def gradients(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return the parameters' gradients on the (rows, width) `x`, and its (rows, width) error.

        The loss is half the summed squared error.
        """
        x, nothing = x - self.centre, torch.zeros_like(self.bias)
        latents = _rough(x, self.encoder, self.bias).topk(self.active, sorted=False).indices
        codes = _products(x, self.encoder, self.bias, latents).relu_()
        error = _sums(latents, codes, self.decoder).sub_(x)
        self.silent += len(x)
        self.silent[latents[codes > 0]] = 0
        pulls = _products(error, self.decoder, nothing, latents) * (codes > 0)
        ordered, order = latents.flatten().sort(stable=True)
        starts = torch.searchsorted(ordered, torch.arange(len(nothing), device=x.device))
        rows, pulls = order // self.active, pulls.flatten()[order]
        encoder, bias = (
            _sums(rows, pulls, each, starts) for each in (x, torch.ones_like(x[:, :1]))
        )
        decoder = _sums(rows, codes.flatten()[order], error, starts)
        return [encoder, bias[:, 0], decoder, error.sum(dim=0) - bias[:, 0] @ self.encoder], error

    def revive(self, x: Tensor, error: Tensor, patience: int) -> None:
        """Turn the latents that have long been silent towards what some rows of a batch lack."""
        dead = (self.silent > patience).nonzero()[: len(x) // 8, 0]
        lacking, x = -functional.normalize(error[: len(dead)]), x - self.centre
        # Along a direction that dominates the rows, a full-length encoder would overshoot.
        spread = distance.squares(lacking @ x.T).div(len(x)).sqrt()[:, None]
        self.decoder[dead] = lacking
        self.encoder[dead] = lacking * self.encoder.norm(dim=1).median() / spread.clamp(min=1)
        self.bias[dead], self.silent[dead] = self.bias.median(), 0


def _products(x: Tensor, weights: Tensor, bias: Tensor, picks: Tensor) -> Tensor:
    """Compute only the (rows, picks) entries of x @ weights.T + bias."""
    return distance.scores(x, weights, -2 * bias, picks) / -2


def _sums(picks: Tensor, weights: Tensor, table: Tensor, starts: Tensor | None = None) -> Tensor:
    """Sum a table's rows with weights, once for each row of `picks` or from each of `starts`."""
    return functional.embedding_bag(picks, table, starts, mode="sum", per_sample_weights=weights)


def first_centres(sample: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """Run a few sweeps of K-Means on a sample. Converging further gains the autoencoder nothing."""
    noise = 1e-3 * torch.from_numpy(rng.standard_normal((count, sample.shape[1]), np.float32))
    centres = sample[rng.permutation(max(len(sample), count))[:count] % len(sample)] + noise.to(
        sample
    )
    for _ in range(SWEEPS):
        squares = distance.squares(centres) / -2
        nearest = [_rough(x, centres, squares).argmax(dim=1) for x in sample.split(BATCH)]
        sizes = torch.bincount(labels := torch.cat(nearest), minlength=count)[:, None]
        add_rows(centres, labels, sample)  # Each counts itself too, so none is empty.
        centres /= sizes + 1
    return centres


def _rough(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """Compute x @ weights.T + bias well enough to rank by, in bfloat16 where the device has it."""
    if torch.cpu._is_avx512_bf16_supported() if x.is_cpu else not x.is_mps:
        return functional.linear(x.bfloat16(), weights.bfloat16(), bias.bfloat16())
    return linear(x, weights, bias)


def encode(coder: Coder, rows: Rows) -> sparse.csr_array:
    """Encode all the rows as `coder.encode` does, but on their device."""
    parts = (coder.encoder, coder.bias, coder.centre)
    encoder, bias, centre = (torch.from_numpy(each).to(rows.device) for each in parts)
    found = []
    for span in distance.spans(len(rows.leaves), CHUNK_ROWS):
        x = torch.from_numpy(read(rows.source, span)).to(centre) - centre
        found.append(linear(x, encoder, bias).topk(coder.active or 1))
    values, latents = (torch.cat(each).cpu().numpy() for each in zip(*found, strict=True))
    kept = values > 0
    return sparse.csr_array(
        (values[kept], (kept.nonzero()[0], latents[kept])), (len(kept), len(bias))
    )


def train(
    rows: Rows, latents: int, active: int, epochs: int | None, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the encoder, its bias, the decoder and the centre, for the scaled and centred rows."""
    sample = rows.take(
        np.sort(rng.permutation(len(rows))[: min(SAMPLE * latents, MOST_SAMPLED + latents)])
    )
    # Medians, which a decoder's first positions cannot drag.
    middle = sample[:: 1 + len(sample) // BATCH].median(dim=0).values
    unit = math.sqrt(distance.squares(sample.sub_(middle)).median() / rows.width) or 1.0
    network = TopK(first_centres(sample.div_(unit), latents, rng), middle / unit, active)
    network.calibrate(sample[:: 1 + len(sample) // BATCH])
    del sample

    count = math.ceil(len(rows.leaves) / BATCH)
    epochs = epochs or max(EPOCHS, math.ceil(FEWEST_STEPS / count))
    optimizer = torch.optim.Adam(network.parameters, betas=BETAS, fused=True)
    progress = Progress("Autoencoder", epochs * count, "steps")
    batches = (block for _ in range(epochs) for _, block in shuffled(rows.source, BATCH, rng))
    for step, block in enumerate(batches):
        x = rows.scaling.centred(block, out=torch.from_numpy(block)).to(rows.device).div_(unit)
        gradients, error = network.gradients(x)
        for parameter, gradient in zip(network.parameters, gradients, strict=True):
            parameter.grad = gradient
        left = 1 - step / (epochs * count)
        optimizer.param_groups[0]["lr"] = RATE * min(1, (step + 1) / 10) * left / rows.width**0.5
        optimizer.step()
        network.decoder /= network.decoder.norm(dim=1, keepdim=True)
        if step % 4 == 0 and left > SETTLING:
            network.revive(x, error, PATIENCE * latents // active)
        progress.advance()
    encoder, bias, decoder, centre = (each.cpu().numpy() for each in network.parameters)
    return [encoder, unit * bias, decoder, unit * centre]
