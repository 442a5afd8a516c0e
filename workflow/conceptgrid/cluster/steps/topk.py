"""Trains a TopK autoencoder (Gao et al. 2024).

A step has one dense product, which only finds the active latents. Their strengths, the decoder and
every gradient touch only those, so the gradients are written out here.

Dead latents are started anew, since the paper's auxiliary loss left some dead on a small corpus.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from conceptgrid.cluster.coder import Coder
from conceptgrid.cluster.codes import Codes, stacked
from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.rows import CHUNK_ROWS, Rows, read
from conceptgrid.cluster.steps.ranking import strongest_columns
from conceptgrid.cluster.steps.shuffling import shuffled
from conceptgrid.models.devices import add_rows
from conceptgrid.progress import Progress

# K-Means at the start sees this many rows for each latent, about this many in all, and this often.
SAMPLE, MOST_SAMPLED, SWEEPS = 6, 32_768, 2
# No more rows than this move its centres, or its time would grow with the square of the latents.
MOST_SWEPT = 49_152
BATCH = 512
BETAS = (0.7, 0.99)
RATE = 0.15  # how far a step may move a direction of length 1
EPOCHS, FEWEST_STEPS = 4, 200
SETTLING = 0.25  # the last share of the steps, in which no latent is revived
PATIENCE = 60  # a latent is dead after this many of the gaps that an average one leaves

_PARAMETERS = ("encoder", "bias", "decoder", "centre")
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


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
        latents = strongest_columns(x, self.encoder, self.bias, self.active)
        codes = _products(x, self.encoder, self.bias, latents).relu_()
        rebuilt = _sums(latents, codes, self.decoder)
        self.encoder *= (rebuilt * x).sum() / rebuilt.square().sum().clamp(min=1e-30)

    def gradients(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return the parameters' gradients on the (rows, width) `x`, and its (rows, width) error.

        The loss is half the summed squared error.
        """
        x, nothing = x - self.centre, torch.zeros_like(self.bias)
        latents = strongest_columns(x, self.encoder, self.bias, self.active)
        codes = _products(x, self.encoder, self.bias, latents).relu_()
        error = _sums(latents, codes, self.decoder).sub_(x)
        fired = torch.zeros_like(nothing).index_add_(0, latents.flatten(), codes.flatten()) > 0
        self.silent.add_(len(x)).masked_fill_(fired, 0)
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
    if x.is_cpu:
        return distance.scores(x, weights, -2 * bias, picks) / -2
    parts = zip(x.split(BATCH), picks.split(BATCH), strict=True)
    return (
        torch.cat([(weights[own] @ rows[:, :, None])[:, :, 0] for rows, own in parts]) + bias[picks]
    )


def _sums(picks: Tensor, weights: Tensor, table: Tensor, starts: Tensor | None = None) -> Tensor:
    """Sum a table's rows with weights, once for each row of `picks` or from each of `starts`."""
    return functional.embedding_bag(picks, table, starts, mode="sum", per_sample_weights=weights)


def first_centres(sample: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """Run a few sweeps of K-Means on a sample. Converging further gains the autoencoder nothing."""
    noise = 1e-3 * torch.from_numpy(rng.standard_normal((count, sample.shape[1]), np.float32))
    centres = sample[rng.permutation(max(len(sample), count))[:count] % len(sample)] + noise.to(
        sample
    )
    if len(sample) == count:  # Each row is a centre already.
        return centres
    if len(sample) > MOST_SWEPT:
        sample = sample[np.arange(MOST_SWEPT) * len(sample) // MOST_SWEPT]
    for _ in range(SWEEPS):
        labels = strongest_columns(sample, centres, distance.squares(centres) / -2, 1)[:, 0]
        sizes = torch.bincount(labels, minlength=count)[:, None]
        add_rows(centres, labels, sample)  # Each counts itself too, so none is empty.
        centres /= sizes + 1
    return centres


def encode(coder: Coder, rows: Rows) -> Codes:
    """Encode all the rows as `coder.encode` does, but on their device."""
    encoder, spans = coder.encoder_on(rows.device), distance.spans(len(rows.leaves), CHUNK_ROWS)
    blocks = (torch.from_numpy(read(rows.source, span)).float() for span in spans)
    return stacked((encoder(block.to(rows.device))[0] for block in blocks), coder.n_units)


class Schedule(NamedTuple):
    steps: int
    rate: float
    """How far an early step may move a direction of length 1. It falls linearly to 0."""
    patience: int
    """For how many rows a latent may be silent."""


class Trainer:
    """The weights with their optimiser. It takes rows that are scaled and centred."""

    def __init__(self, network: TopK, unit: float) -> None:
        self.network, self.unit = network, unit
        """What the rows are divided by, so that their typical mean square is 1."""
        self.optimizer = torch.optim.Adam(network.parameters, betas=BETAS, fused=True)
        self.steps = 0

    @classmethod
    def start(cls, sample: Tensor, latents: int, active: int, rng: np.random.Generator) -> Self:
        """Start from K-Means on the (rows, width) `sample`, which is overwritten."""
        # Medians, which a decoder's first positions cannot drag.
        middle = sample[:: 1 + len(sample) // BATCH].median(dim=0).values
        unit = math.sqrt(distance.squares(sample.sub_(middle)).median() / sample.shape[1]) or 1.0
        network = TopK(first_centres(sample.div_(unit), latents, rng), middle / unit, active)
        network.calibrate(sample[:: 1 + len(sample) // BATCH])
        return cls(network, unit)

    def step(self, x: Tensor, schedule: Schedule) -> None:
        """Take the next step, on a (rows, width) batch that is overwritten."""
        network, left = self.network, 1 - self.steps / schedule.steps
        gradients, error = network.gradients(x.div_(self.unit))
        for parameter, gradient in zip(network.parameters, gradients, strict=True):
            parameter.grad = gradient
        rate = schedule.rate * min(1, (self.steps + 1) / 10) * left
        self.optimizer.param_groups[0]["lr"] = rate / x.shape[1] ** 0.5
        self.optimizer.step()
        self.optimizer.zero_grad()
        network.decoder /= network.decoder.norm(dim=1, keepdim=True)
        if self.steps % 4 == 0 and left > SETTLING:
            network.revive(x, error, schedule.patience)
        self.steps += 1

    def weights(self) -> list[np.ndarray]:
        """Return the encoder, its bias, the decoder and the centre, for the rows as they came."""
        encoder, bias, decoder, centre = (each.cpu().numpy() for each in self.network.parameters)
        return [encoder, self.unit * bias, decoder, self.unit * centre]

    def save(self) -> dict[str, np.ndarray]:
        """Return all that `load` needs to take the same steps from here on. It must have begun."""
        tensors = {"silent": self.network.silent}
        for name, parameter in zip(_PARAMETERS, self.network.parameters, strict=True):
            tensors[name] = parameter
            tensors |= {f"{name}.{x}": self.optimizer.state[parameter][x] for x in _ADAM_STATE}
        arrays = {name: each.cpu().numpy() for name, each in tensors.items()}
        return arrays | {"unit": np.array(self.unit), "steps": np.array(self.steps)}

    @classmethod
    def load(cls, saved: Mapping[str, np.ndarray], active: int, device: torch.device) -> Self:
        def tensor(name: str) -> Tensor:
            return torch.from_numpy(saved[name]).to(device)

        network = TopK(tensor("decoder"), tensor("centre"), active)
        for name in (*_PARAMETERS, "silent"):
            setattr(network, name, tensor(name))
        trainer = cls(network, float(saved["unit"]))
        trainer.steps = int(saved["steps"])
        for name, parameter in zip(_PARAMETERS, network.parameters, strict=True):
            trainer.optimizer.state[parameter] = {x: tensor(f"{name}.{x}") for x in _ADAM_STATE}
        return trainer


def starting_sample(rows: Rows, latents: int, rng: np.random.Generator) -> Tensor:
    """Draw the distinct rows that K-Means sees."""
    count = min(SAMPLE * latents, MOST_SAMPLED + latents)
    return rows.take(np.sort(rng.permutation(len(rows))[:count]))


def train(
    rows: Rows, latents: int, active: int, epochs: int | None, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the encoder, its bias, the decoder and the centre, for the scaled and centred rows."""
    trainer = Trainer.start(starting_sample(rows, latents, rng), latents, active, rng)
    count = math.ceil(len(rows.leaves) / BATCH)
    epochs = epochs or max(EPOCHS, math.ceil(FEWEST_STEPS / count))
    schedule = Schedule(epochs * count, RATE, PATIENCE * latents // active)
    progress = Progress("Autoencoder", schedule.steps, "steps")
    for block in (block for _ in range(epochs) for _, block in shuffled(rows.source, BATCH, rng)):
        x = rows.scaling.centred(block, out=torch.from_numpy(block)).to(rows.device)
        trainer.step(x, schedule)
        progress.advance()
    return trainer.weights()
