"""The autoencoder against SAELens and sparsify: python -m tests.benchmarks.autoencoders

Each trains 2,048 latents, 16 of them active, on the same words, and is scored on EWT's test split.
The peers need `pip install sae-lens eai-sparsify`.
"""

import argparse
import time
from itertools import count
from types import SimpleNamespace

import numpy as np
import torch

from conceptgrid import word_vectors
from conceptgrid.activations.stored import open_layer
from conceptgrid.cluster import SparseAutoencoder
from conceptgrid.corpus import tasks
from conceptgrid.corpus.jobs import Excerpt
from tests.benchmarks.activations import EWT, stores

LATENTS, ACTIVE = 2048, 16


def ours(x, epochs):
    fitted = SparseAutoencoder(LATENTS, ACTIVE, epochs=epochs).fit(x.numpy())
    return lambda y: torch.from_numpy(
        fitted.transform(y.numpy()).toarray()
    ), lambda z: fitted.inverse_transform(z.numpy())


def batches(x, size):
    generator = torch.Generator().manual_seed(0)
    for _ in count():
        yield from (x[rows] for rows in torch.randperm(len(x), generator=generator).split(size))


def saelens(x, epochs, batch=512, rate=4e-3):
    from sae_lens import TopKTrainingSAE, TopKTrainingSAEConfig
    from sae_lens.config import SAETrainerConfig
    from sae_lens.training.sae_trainer import SAETrainer

    sae = TopKTrainingSAE(TopKTrainingSAEConfig(d_in=x.shape[1], d_sae=LATENTS, k=ACTIVE))
    sae.b_dec.data = x.mean(dim=0)
    steps = epochs * len(x) // batch
    settings = SAETrainerConfig(
        steps * batch, batch, rate, lr_end=rate / 10, lr_decay_steps=steps // 2
    )
    SAETrainer(settings, sae, batches(x, batch)).fit()
    return sae.encode, sae.decode


def sparsify(x, epochs, batch=512, rate=None):
    """Its trainer takes a model, not vectors, so this is that trainer's loop with its defaults."""
    from schedulefree import ScheduleFreeWrapper
    from sparsify import SparseCoder, SparseCoderConfig
    from sparsify.sign_sgd import SignSGD

    sae = SparseCoder(x.shape[1], SparseCoderConfig(num_latents=LATENTS, k=ACTIVE))
    sae.b_dec.data = x.mean(dim=0)
    rate = rate or 5e-3 / (LATENTS / 2**14) ** 0.5
    optimizer = ScheduleFreeWrapper(SignSGD(sae.parameters(), lr=rate), momentum=0.95)
    optimizer.train()
    for _, rows in zip(range(epochs * len(x) // batch), batches(x, batch), strict=False):
        sae.set_decoder_norm_to_unit_norm()
        sae(rows).fvu.backward()
        sae.remove_gradient_parallel_to_decoder_directions()
        optimizer.step()
        optimizer.zero_grad()
    optimizer.eval()

    def encode(y):
        found = sae.encode(y)
        return torch.zeros(len(y), LATENTS).scatter(1, found.top_indices, found.top_acts)

    return encode, lambda z: z @ sae.W_dec + sae.b_dec


def measure(train, x, y, *settings):
    torch.manual_seed(0)
    started = time.perf_counter()
    encode, decode = train(x, *settings)
    seconds = time.perf_counter() - started
    with torch.no_grad():
        fired = torch.stack([(encode(part) > 0).any(dim=0) for part in x.split(1024)]).any(dim=0)
        if train is not ours:  # Our fit includes encoding the words, to label them.
            seconds = time.perf_counter() - started
        error = (y - torch.as_tensor(decode(encode(y)))).square().sum()
    fvu, dead = float(error / (y - y.mean(dim=0)).square().sum()), 1 - float(fired.float().mean())
    print(
        f"| {train.__name__} | {settings[0]} | {seconds:.1f} | {fvu:.3f} | {dead:.1%} |", flush=True
    )
    return SimpleNamespace(seconds=seconds, fvu=fvu)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="FacebookAI/roberta-base")
    parser.add_argument("--layer", type=int, default=8)
    parser.add_argument("--words", type=int, default=45_000)
    parser.add_argument("--epochs", type=int, nargs="+", default=[4, 8], help="of the peers")
    arguments = parser.parse_args()
    folder, _ = stores(arguments.model, [arguments.layer], arguments.words)
    x = torch.from_numpy(open_layer(folder, arguments.layer)[:])
    test = Excerpt(EWT, 0, "test", 10_000).take(tasks.read_sentences(EWT, 0))
    (y,) = word_vectors(arguments.model, test.by_sentence(test.word), [arguments.layer]).values()
    y = torch.from_numpy(y)
    for train in (saelens, sparsify):  # So that no import is timed.
        train(x[:2100], 1)
    SparseAutoencoder(8, 2).fit(np.eye(16))
    print("| trainer | epochs | seconds | held-out FVU | dead |\n|---|---|---|---|---|")
    own = [measure(ours, x, y, epochs) for epochs in (1, 2, 4)]
    for train in (saelens, sparsify):
        for epochs in arguments.epochs:
            peer = measure(train, x, y, epochs)
            times = [each.seconds / peer.seconds for each in own if each.fvu <= peer.fvu]
            print(f"  as low an FVU in {min(times):.2f} of its time" if times else "  not reached")


if __name__ == "__main__":
    main()
