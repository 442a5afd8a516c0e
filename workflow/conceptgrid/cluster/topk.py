"""Training a TopK autoencoder (Gao et al. 2024).

A step has one dense product, which finds the active latents. The decoder and every gradient touch
only those, so the gradients are written out here: autograd would make five more dense products.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from conceptgrid.cluster import distance
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.shuffling import shuffled
from conceptgrid.progress import Progress

BATCH = 512
RATE = 0.1  # how far a step may move a direction of length 1
FEWEST_STEPS = 200
SILENT_ROWS = 100_000  # after which a latent counts as dead
REVIVAL = 1 / 32  # the weight of the dead latents' loss


class Network:
    """Its rows have a mean square of 1."""

    def __init__(self, directions: Tensor, centre: Tensor, active: int) -> None:
        self.decoder = functional.normalize(directions)
        self.encoder, self.bias = self.decoder.clone(), directions.new_zeros(len(directions))
        self.centre, self.active = centre, active
        self.silent = torch.zeros_like(self.bias)
        """(latents,) for how many rows each has not been active."""

    @property
    def parameters(self) -> list[Tensor]:
        return [self.encoder, self.bias, self.decoder, self.centre]

    def calibrate(self, x: Tensor) -> None:
        """Neighbouring centroids overlap, so their sum overshoots. Shrink the codes to fit."""
        x = x - self.centre
        codes, latents = (x @ self.encoder.T).relu_().topk(self.active)
        rebuilt = _sums(latents, codes, self.decoder)
        self.encoder *= (rebuilt * x).sum() / rebuilt.square().sum().clamp(min=1e-30)

    def gradients(self, x: Tensor, revive: bool) -> list[Tensor]:
        """Of half the summed squared error on the (rows, width) `x`."""
        x = x - self.centre
        values = torch.addmm(self.bias, x, self.encoder.T)
        codes, latents = values.topk(self.active, sorted=False)
        error = _sums(latents, codes.relu_(), self.decoder).sub_(x)
        self.silent += len(x)
        self.silent[latents[codes > 0]] = 0
        found = self._through(x, latents, codes, error)
        if revive and len(dead := (self.silent > SILENT_ROWS).nonzero()[:, 0]):
            # The dead latents learn to rebuild what the others miss.
            codes, among = values[:, dead].relu_().topk(min(len(dead), 4 * self.active))
            missed = _sums(dead[among], codes, self.decoder) + error
            more = self._through(x, dead[among], codes, REVIVAL * missed)
            found = [each.add_(other) for each, other in zip(found, more, strict=True)]
        return [*found, error.sum(dim=0) - found[1] @ self.encoder]

    def _through(self, x: Tensor, latents: Tensor, codes: Tensor, error: Tensor) -> list[Tensor]:
        """The gradients of the encoder, its bias and the decoder, from that of the output."""
        nothing = torch.zeros_like(self.bias)
        pulls = distance.scores(error, self.decoder, nothing, latents) * (codes > 0) / -2
        ordered, order = latents.flatten().sort(stable=True)
        starts = torch.searchsorted(ordered, torch.arange(len(nothing), device=x.device))
        rows, pulls = order // latents.shape[1], pulls.flatten()[order]
        return [
            _sums(rows, pulls, x, starts),
            _sums(rows, pulls, torch.ones_like(x[:, :1]), starts)[:, 0],
            _sums(rows, codes.flatten()[order], error, starts),
        ]


def _sums(picks: Tensor, weights: Tensor, table: Tensor, starts: Tensor | None = None) -> Tensor:
    """Weighted sums of a table's rows: one for each row of `picks`, or from each of `starts`."""
    return functional.embedding_bag(picks, table, starts, mode="sum", per_sample_weights=weights)


def train(
    rows: Rows, centres: Tensor, latents: int, active: int, epochs: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """The encoder, its bias, the decoder and the centre, from up to `latents` first `centres`."""
    weights = torch.from_numpy(rows.weights / rows.weights.mean()).to(centres)
    mean = sum(weights[span] @ x for span, x in rows.tiles()) / len(rows)
    spread = sum(weights[span] @ distance.squares(x - mean) for span, x in rows.tiles())
    unit = math.sqrt(spread / len(rows) / rows.width) or 1.0
    directions = torch.from_numpy(rng.normal(size=(latents, rows.width))).to(centres)
    directions[: len(centres)] = 1e-6 * directions[: len(centres)] + (centres - mean) / unit
    network = Network(directions, mean / unit, active)

    count = math.ceil(len(rows.leaves) / BATCH)
    epochs = max(epochs, math.ceil(FEWEST_STEPS / count))
    optimizer = torch.optim.Adam(network.parameters, fused=True)
    progress = Progress("Autoencoder", epochs * count, "steps")
    batches = (block for _ in range(epochs) for _, block in shuffled(rows.source, BATCH, rng))
    for step, block in enumerate(batches):
        x = rows.scaling.centred(block, out=torch.from_numpy(block)).to(rows.device).div_(unit)
        if step == 0:
            network.calibrate(x)
        gradients = network.gradients(x, revive=step * BATCH > SILENT_ROWS)
        for parameter, gradient in zip(network.parameters, gradients, strict=True):
            parameter.grad = gradient
        left = 1 - step / (epochs * count)
        optimizer.param_groups[0]["lr"] = RATE * min(1, (step + 1) / 10) * left / rows.width**0.5
        optimizer.step()
        network.decoder /= network.decoder.norm(dim=1, keepdim=True)
        progress.advance()
    encoder, bias, decoder, centre = (each.cpu().numpy() for each in network.parameters)
    return [encoder, unit * bias, decoder, unit * centre]
