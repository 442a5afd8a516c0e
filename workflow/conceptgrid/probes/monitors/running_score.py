"""A monitor's score of a text that arrives one token at a time."""

from collections import deque

import torch
from torch import Tensor

from conceptgrid.probes.classifiers.architectures import Streaming
from conceptgrid.probes.classifiers.networks import Network


class RunningScore:
    """Keeps the evidence of the latest tokens, of which a monitor takes the moving average."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._evidence: deque[Tensor] = deque(maxlen=Streaming.SPAN)

    @torch.no_grad()
    def __call__(self, states: Tensor) -> Tensor:
        """Return the (batch,) log-odds after one more token, from its (batch, 1, width) states."""
        self._evidence.append(self._network.evidence(states))
        return self._network.trace(torch.cat(list(self._evidence), dim=1))[:, -1]
