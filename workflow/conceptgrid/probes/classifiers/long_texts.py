"""Scores a text by a network that reads pieces, without holding all the text's states at once."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from conceptgrid.probes.classifiers.architectures import Attention, Streaming
from conceptgrid.probes.classifiers.networks import Network
from conceptgrid.probes.classifiers.training import probabilities


@torch.no_grad()
def score_in_blocks(network: Network, blocks: Iterable[np.ndarray], output: str) -> np.ndarray:
    """Return the (classes,) scores of one text, from its consecutive (pieces, width) states.

    They are those that `Network.scores` gives for the joined blocks. `output` is the classifier's.
    """
    mean, scale = network.mean, network.scale
    values = ((torch.from_numpy(block).to(mean) - mean) / scale for block in blocks)
    if isinstance(network.body, Attention):
        outputs = _attend(network.body, values).cpu().numpy()
    else:
        assert isinstance(network.body, Streaming)
        evidence = torch.cat([network.body.evidence(block) for block in values])
        outputs = network.body.smoothed(evidence[None]).amax(1).cpu().numpy()
    if output == "linear" and outputs.shape[1] == 1:
        return 0.5 + outputs[0].astype(float) * [-1, 1]
    return probabilities(outputs)[0]


def _attend(body: Attention, blocks: Iterable[Tensor]) -> Tensor:
    """A head's mean over the text is the mean of the blocks' means, weighted by their masses."""
    means, log_masses = [], []
    for block in blocks:
        hidden = body.pieces(block)
        relevance = body.relevance(hidden)
        by_head = hidden.unflatten(1, (relevance.shape[1], -1))
        means.append((by_head * relevance.softmax(0)[..., None]).sum(0))
        log_masses.append(relevance.logsumexp(0))
    shares = torch.stack(log_masses).softmax(0)[..., None]
    return body.output((torch.stack(means) * shares).sum(0).flatten()[None])
